//! A selector that is read is written so that it selects the same.
#![no_main]

use podsim_kube::Selector;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(selector) = text.parse::<Selector>() {
        let again: Selector = selector.to_string().parse().expect("its own text");
        for value in [None, Some(""), Some("1"), Some("a")] {
            assert_eq!(again.matches_with(|_| value), selector.matches_with(|_| value));
        }
    }
});
