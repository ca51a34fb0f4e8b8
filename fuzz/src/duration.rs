//! A duration that is read is written so that it reads the same.
#![no_main]

use podsim_kube::duration::{format, format_go, parse};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(duration) = parse(text) {
        assert_eq!(parse(&format(duration)).ok(), Some(duration));
        assert_eq!(parse(&format_go(duration)).ok(), Some(duration));
    }
});
