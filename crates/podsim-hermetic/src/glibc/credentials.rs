//! Keeps the user's kubeconfig from code under test whose connections cannot be refused: in a run
//! that may use the network, on a thread that a run has started, or in a child process.

use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_int, c_void},
    ptr,
};

use libc::{pid_t, posix_spawn_file_actions_t, posix_spawnattr_t, pthread_attr_t, pthread_t};

use super::{Original, output};
use crate::OnLine;

/// What they see in place of the user's variable. The path is the advice, as clients quote it.
const DECOY: &CStr = c"KUBECONFIG=/podsim/hides/your/kubeconfig/from/the/code/under/test";
const KUBECONFIG: &[u8] = b"KUBECONFIG";
/// Inside a pod, this leads a client to the cluster that runs the test.
const SERVICE_HOST: &[u8] = b"KUBERNETES_SERVICE_HOST";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hidden {
    No,
    FromOffspring,
    FromAll,
}

thread_local! {
    static HIDDEN: Cell<Hidden> = const { Cell::new(Hidden::No) };
}

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

pub(crate) fn hide(hidden: Hidden) {
    HIDDEN.set(hidden);
}

/// # Safety
/// `list` must be null, or C strings up to a null pointer, all of which outlive the result.
unsafe fn entries<'a>(list: *const *const c_char) -> impl Iterator<Item = &'a CStr> {
    (0..).map_while(move |index| {
        // SAFETY: no entry past the null pointer is read.
        unsafe {
            let entry = if list.is_null() { ptr::null() } else { *list.add(index) };
            (!entry.is_null()).then(|| CStr::from_ptr(entry))
        }
    })
}

fn value_of<'a>(entry: &'a CStr, name: &[u8]) -> Option<&'a [u8]> {
    entry.to_bytes_with_nul().strip_prefix(name)?.strip_prefix(b"=")
}

/// It reads the environment itself, because allocators call it before `dlsym` can be used.
///
/// # Safety
/// As getenv(3).
#[unsafe(no_mangle)]
unsafe extern "C" fn getenv(name: *const c_char) -> *mut c_char {
    // SAFETY: the caller vouches for the name, and that nothing changes the environment meanwhile.
    let value = unsafe {
        match (CStr::from_ptr(name).to_bytes(), HIDDEN.get()) {
            (KUBECONFIG, Hidden::FromAll) => value_of(DECOY, KUBECONFIG),
            (SERVICE_HOST, Hidden::FromAll) => None,
            (name, _) => entries(environ).find_map(|entry| value_of(entry, name)),
        }
    };
    value.map_or(ptr::null_mut(), |value| value.as_ptr().cast_mut().cast())
}

type Start = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// # Safety
/// As pthread_create(3).
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    start: Start,
    argument: *mut c_void,
) -> c_int {
    type Signature =
        unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Start, *mut c_void) -> c_int;
    static ORIGINAL: Original = Original::named(c"pthread_create");

    unsafe extern "C-unwind" fn start_hidden(call: *mut c_void) -> *mut c_void {
        hide(Hidden::FromAll);
        // SAFETY: this is the box from below, and the call is the one that was asked for.
        unsafe {
            let (start, argument, on_line) =
                *Box::from_raw(call.cast::<(Start, *mut c_void, Option<OnLine>)>());
            on_line.into_iter().for_each(output::divert);
            start(argument)
        }
    }

    let Some(real) = ORIGINAL.address() else { return libc::EAGAIN };
    // SAFETY: that is the function's signature, and the caller vouches for the arguments.
    unsafe {
        let real = std::mem::transmute::<*mut c_void, Signature>(real);
        if HIDDEN.get() == Hidden::No {
            return real(thread, attributes, start, argument);
        }
        let call = Box::into_raw(Box::new((start, argument, output::bequest())));
        let error = real(thread, attributes, start_hidden, call.cast());
        if error != 0 {
            drop(Box::from_raw(call));
        }
        error
    }
}

/// This is how `Command` starts a program.
///
/// # Safety
/// As posix_spawnp(3).
#[unsafe(no_mangle)]
unsafe extern "C" fn posix_spawnp(
    child: *mut pid_t,
    file: *const c_char,
    actions: *const posix_spawn_file_actions_t,
    attributes: *const posix_spawnattr_t,
    arguments: *const *const c_char,
    environment: *const *const c_char,
) -> c_int {
    type Signature = unsafe extern "C" fn(
        *mut pid_t,
        *const c_char,
        *const posix_spawn_file_actions_t,
        *const posix_spawnattr_t,
        *const *const c_char,
        *const *const c_char,
    ) -> c_int;
    static ORIGINAL: Original = Original::named(c"posix_spawnp");
    let Some(real) = ORIGINAL.address() else { return libc::ENOSYS };
    // SAFETY: that is the function's signature, and the caller vouches for the arguments.
    unsafe {
        let hidden = (HIDDEN.get() != Hidden::No).then(|| for_a_child(environment));
        let environment = hidden.as_ref().map_or(environment, Vec::as_ptr);
        let real = std::mem::transmute::<*mut c_void, Signature>(real);
        real(child, file, actions, attributes, arguments, environment)
    }
}

/// A kubeconfig that the code under test has chosen for its child stays, and the user's goes.
///
/// # Safety
/// As [`entries`].
unsafe fn for_a_child(environment: *const *const c_char) -> Vec<*const c_char> {
    let is = |entry: &CStr, name| value_of(entry, name).is_some();
    // SAFETY: the caller vouches for the one, and `Command` holds the lock on the other.
    let (given, is_inherited) =
        unsafe { (entries(environment), |entry| entries(environ).any(|own| own == entry)) };
    let is_the_users =
        |entry| (is(entry, KUBECONFIG) || is(entry, SERVICE_HOST)) && is_inherited(entry);
    let mut kept: Vec<_> = given.filter(|entry| !is_the_users(*entry)).collect();
    if !kept.iter().any(|entry| is(entry, KUBECONFIG)) {
        kept.push(DECOY);
    }
    kept.into_iter().map(CStr::as_ptr).chain([ptr::null()]).collect()
}
