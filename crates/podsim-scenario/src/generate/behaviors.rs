//! What containers do.

use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

use super::seconds;

/// A behavior without its `match`: up to three bad runs and then a good one, after a pull that may be
/// slow or fail at first. With `finishes` the good run exits 0; otherwise it runs until it is stopped.
pub fn behavior(finishes: bool) -> impl Strategy<Value = Value> {
    let pull = prop_oneof![
        seconds(20).prop_map(|takes| json!({"takes": takes})),
        (select(&["notFound", "unreachable"][..]), 1..3)
            .prop_map(|(fails, times)| json!({"fails": fails, "times": times})),
    ];
    (vec(bad_run(), 0..=3), good_run(finishes), option::weighted(0.3, pull)).prop_map(
        |(mut runs, good, pull)| {
            runs.push(good);
            let mut behavior = json!({"runs": runs});
            if let Some(pull) = pull {
                behavior["pull"] = pull;
            }
            behavior
        },
    )
}

fn bad_run() -> impl Strategy<Value = Value> {
    prop_oneof![
        3 => (seconds(60), select(&[0, 1, 137][..])).prop_map(|(after, code)| json!({"exitAfter": after, "exitCode": code})),
        1 => seconds(60).prop_map(|after| json!({"oomAfter": after})),
        1 => Just(json!({"startError": true})),
        1 => Just(json!({"hooks": {"postStart": {"fails": true}}, "exitAfter": "1m"})),
        // The exit ends the run even where there is no probe to do so.
        1 => seconds(30).prop_map(|from| json!({"failing": {"liveness": [format!("{from}..")]}, "exitAfter": "2m", "exitCode": 1})),
    ]
}

fn good_run(finishes: bool) -> impl Strategy<Value = Value> {
    let on_term = prop_oneof![
        (seconds(40), select(&[0, 143][..]))
            .prop_map(|(after, code)| json!({"exitAfter": after, "exitCode": code})),
        Just(json!("ignore")),
    ];
    (seconds(15), on_term, seconds(40), seconds(90)).prop_map(move |(ready, on_term, pre_stop, length)| {
        let mut run = json!({"readyAfter": ready, "onTerm": on_term, "hooks": {"preStop": {"takes": pre_stop}}});
        if finishes {
            run["exitAfter"] = length.into();
        }
        run
    })
}
