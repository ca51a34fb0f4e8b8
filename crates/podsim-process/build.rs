//! Sets `virtual_time` on the platforms where `podsim-supervisor` is not empty.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(virtual_time)");
    let is = |key, values: &[&str]| env::var(key).is_ok_and(|value| values.contains(&&*value));
    if is("CARGO_CFG_TARGET_OS", &["linux"]) && is("CARGO_CFG_TARGET_ARCH", &["x86_64", "aarch64"])
    {
        println!("cargo::rustc-cfg=virtual_time");
    }
}
