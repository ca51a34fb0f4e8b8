//! Stand-ins for functions of glibc. Each passes the call on unless its thread is sealed.

pub(crate) mod clock;
pub(crate) mod connections;
// A static executable has no function to pass these calls on to.
#[cfg(not(target_feature = "crt-static"))]
pub(crate) mod credentials;
pub(crate) mod guest;
pub(crate) mod network;
#[cfg(not(target_feature = "crt-static"))]
pub(crate) mod output;
mod ports;
mod random;
mod signals;
mod socket;
mod traffic;

use std::{
    ffi::{CStr, c_void},
    sync::atomic::{AtomicPtr, Ordering},
};

pub(crate) fn seal(seed: u64) {
    random::seed(seed);
    signals::remember();
}

pub(crate) fn unseal() {
    clock::release();
    connections::release();
    random::release();
    signals::restore();
}

/// The address of the function that one of ours stands in for.
struct Original {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Original {
    const fn named(name: &'static CStr) -> Self {
        Self { name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// `None` in a statically linked executable, which has no other definition.
    fn address(&self) -> Option<*mut c_void> {
        let mut address = self.address.load(Ordering::Relaxed);
        if address.is_null() {
            // SAFETY: the name is a C string. Threads that race here store the same address.
            address = unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()) };
            self.address.store(address, Ordering::Relaxed);
        }
        (!address.is_null()).then_some(address)
    }
}
