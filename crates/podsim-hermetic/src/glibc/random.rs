//! Seeded randomness: `getrandom`, `fastrand` and `ahash`.

use std::{
    cell::Cell,
    ffi::{c_uint, c_void},
    sync::{
        Once,
        atomic::{AtomicUsize, Ordering},
    },
    thread::LocalKey,
};

thread_local! {
    /// The state of a sealed thread's generator.
    static STATE: Cell<Option<u64>> = const { Cell::new(None) };
    /// The same for the raw system call. TLS draws from it as often as chance has it.
    static RAW_STATE: Cell<Option<u64>> = const { Cell::new(None) };
}

pub(super) fn seed(seed: u64) {
    static AHASH: Once = Once::new();
    AHASH.call_once(|| {
        // This fails if the process has used ahash already; its order is then not seeded.
        let _ = ahash::random_state::set_random_source(AhashSource);
        // ahash draws keys for the whole process once, and they must not depend on the first seed.
        STATE.set(Some(0));
        let _ = ahash::RandomState::new();
    });
    STATE.set(Some(seed));
    RAW_STATE.set(Some(!seed));
    fastrand::seed(seed);
}

pub(super) fn release() {
    STATE.set(None);
    RAW_STATE.set(None);
}

/// Draws from this thread's generator, if it is sealed.
fn draw<T>(
    state: &'static LocalKey<Cell<Option<u64>>>,
    with: impl FnOnce(&mut fastrand::Rng) -> T,
) -> Option<T> {
    let mut rng = fastrand::Rng::with_seed(state.get()?);
    let drawn = with(&mut rng);
    state.set(Some(rng.get_seed()));
    Some(drawn)
}

/// Takes the place of ahash's own source, which mixes in addresses.
struct AhashSource;

impl ahash::random_state::RandomSource for AhashSource {
    fn gen_hasher_seed(&self) -> usize {
        static UNSEALED: AtomicUsize = AtomicUsize::new(0);
        draw(&STATE, |rng| rng.usize(..)).unwrap_or_else(|| {
            let step = std::ptr::from_ref(&UNSEALED).addr() | 1;
            UNSEALED.fetch_add(step, Ordering::Relaxed)
        })
    }
}

/// # Safety
/// As getrandom(2): `buffer` must be writable for `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut c_void, length: usize, flags: c_uint) -> isize {
    // SAFETY: the caller's arguments, unchanged.
    unsafe {
        fill(&STATE, buffer, length)
            .unwrap_or_else(|| libc::syscall(libc::SYS_getrandom, buffer, length, flags) as isize)
    }
}

/// getrandom 0.2, and so rand 0.8 and ring, make the system call themselves. On these processors a
/// function with six arguments can stand in for the variadic one.
///
/// # Safety
/// As syscall(2).
#[cfg(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(target_feature = "crt-static")
))]
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(
    number: i64,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> i64 {
    type Signature = unsafe extern "C" fn(i64, ...) -> i64;
    static ORIGINAL: super::Original = super::Original::named(c"syscall");
    // SAFETY: that is the function's signature, and the caller vouches for the arguments.
    unsafe {
        // With the real network, the keys of real TLS connections would come from here.
        if number == libc::SYS_getrandom
            && super::network::on_connect().is_some()
            && let Some(length) = fill(&RAW_STATE, std::ptr::with_exposed_provenance_mut(a), b)
        {
            return length as i64;
        }
        ORIGINAL.address().map_or(-1, |real| {
            std::mem::transmute::<*mut c_void, Signature>(real)(number, a, b, c, d, e, f)
        })
    }
}

/// Gives nothing unless the thread is sealed.
///
/// # Safety
/// `buffer` must be writable for `length` bytes.
unsafe fn fill(
    state: &'static LocalKey<Cell<Option<u64>>>,
    buffer: *mut c_void,
    length: usize,
) -> Option<isize> {
    // The getrandom crate probes for the call with a length of 0, which costs no draw.
    draw(state, |rng| {
        for offset in 0..length {
            // SAFETY: within the caller's buffer, which may be uninitialised.
            unsafe { buffer.cast::<u8>().add(offset).write(rng.u8(..)) };
        }
        length.cast_signed()
    })
}
