//! Any text, as a scenario.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A step may name a file, and none of this machine's is to be read.
    let is_in_a_word = |(at, _)| text[..at].ends_with(char::is_alphanumeric);
    if text.match_indices('/').all(is_in_a_word) {
        podsim_fuzz::check_scenario(text);
    }
});
