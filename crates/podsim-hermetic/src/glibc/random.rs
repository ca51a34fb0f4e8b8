//! Seeded randomness: `getrandom`, `fastrand` and `ahash`.

use std::{
    cell::Cell,
    ffi::{c_uint, c_void},
    sync::{
        Once,
        atomic::{AtomicUsize, Ordering},
    },
};

thread_local! {
    /// The state of a sealed thread's generator.
    static STATE: Cell<Option<u64>> = const { Cell::new(None) };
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
    fastrand::seed(seed);
}

pub(super) fn release() {
    STATE.set(None);
}

/// Draws from this thread's generator, if it is sealed.
fn draw<T>(with: impl FnOnce(&mut fastrand::Rng) -> T) -> Option<T> {
    let mut rng = fastrand::Rng::with_seed(STATE.get()?);
    let drawn = with(&mut rng);
    STATE.set(Some(rng.get_seed()));
    Some(drawn)
}

/// Takes the place of ahash's own source, which mixes in addresses.
struct AhashSource;

impl ahash::random_state::RandomSource for AhashSource {
    fn gen_hasher_seed(&self) -> usize {
        static UNSEALED: AtomicUsize = AtomicUsize::new(0);
        draw(|rng| rng.usize(..)).unwrap_or_else(|| {
            let step = std::ptr::from_ref(&UNSEALED).addr() | 1;
            UNSEALED.fetch_add(step, Ordering::Relaxed)
        })
    }
}

/// # Safety
/// As getrandom(2): `buffer` must be writable for `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut c_void, length: usize, flags: c_uint) -> isize {
    // The getrandom crate probes for the call with a length of 0, which must not cost a draw.
    let seeded = (length > 0).then(|| {
        draw(|rng| {
            for offset in 0..length {
                // SAFETY: within the caller's buffer, which may be uninitialised.
                unsafe { buffer.cast::<u8>().add(offset).write(rng.u8(..)) };
            }
        })
    });
    match seeded.flatten() {
        Some(()) => length.cast_signed(),
        // SAFETY: the caller's arguments, unchanged.
        None => unsafe { libc::syscall(libc::SYS_getrandom, buffer, length, flags) as isize },
    }
}
