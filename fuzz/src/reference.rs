//! Any text, wherever a scenario refers to an object, a kind, a node or a kept name.
#![no_main]

use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: (u8, &str)| {
    let (place, text) = input;
    let step = match place % 5 {
        0 => json!({"delete": text}),
        1 => json!({"stopNode": text}),
        2 => json!({"expect": {"object": text, "absent": true}}),
        3 => json!({"expect": {"kind": text, "count": 1}}),
        _ => json!({"expect": {"kind": "pod", "count": 1, "as": text}}),
    };
    let keep = json!({"expect": {"kind": "pod", "count": 1, "as": "a"}});
    podsim_fuzz::check_scenario(&json!({"version": 1, "steps": [keep, step]}).to_string());
});
