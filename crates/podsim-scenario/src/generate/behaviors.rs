//! What containers do.

use std::time::Duration;

use podsim_story::Behavior;
use podsim_story::behavior::{Failing, Hook, Hooks, OnTerm, Pull, PullFailure, Run, Span};
use proptest::{collection::vec, option, prelude::*, sample::select};

use super::seconds;

pub(super) fn behavior(finishes: bool) -> impl Strategy<Value = Behavior> {
    let failure = select(&[PullFailure::NotFound, PullFailure::Unreachable][..]);
    let pull = prop_oneof![
        seconds(20).prop_map(|takes| Pull { takes, ..Pull::default() }),
        (failure, 1..3u32).prop_map(|(why, times)| Pull {
            fails: Some(why),
            times: Some(times),
            ..Pull::default()
        }),
    ];
    (vec(bad_run(), 0..=3), good_run(finishes), option::weighted(0.3, pull)).prop_map(
        |(mut runs, good, pull)| {
            runs.push(good);
            Behavior { runs, pull, ..Behavior::default() }
        },
    )
}

fn bad_run() -> impl Strategy<Value = Run> {
    let exit = |after, exit_code| Run { exit_after: Some(after), exit_code, ..Run::default() };
    let hooks = Hooks { post_start: Hook { fails: true, ..Hook::default() }, ..Hooks::default() };
    let dead = |from| Failing { liveness: vec![Span { from, until: None }], ..Failing::default() };
    prop_oneof![
        3 => (seconds(60), select(&[0, 1, 137][..])).prop_map(move |(after, code)| exit(after, code)),
        1 => seconds(60).prop_map(|after| Run { oom_after: Some(after), ..Run::default() }),
        1 => Just(Run { start_error: true, ..Run::default() }),
        1 => Just(Run { hooks, ..exit(Duration::from_mins(1), 0) }),
        // The exit ends the run even where there is no probe to do so.
        1 => seconds(30).prop_map(move |from| Run { failing: dead(from), ..exit(Duration::from_mins(2), 1) }),
    ]
}

fn good_run(finishes: bool) -> impl Strategy<Value = Run> {
    let on_term = prop_oneof![
        (seconds(40), select(&[0, 143][..])).prop_map(|(after, code)| OnTerm::Exit { after, code }),
        Just(OnTerm::Ignore),
    ];
    let parts = (seconds(15), on_term, seconds(40), seconds(90));
    parts.prop_map(move |(ready_after, on_term, takes, length)| {
        let hooks = Hooks { pre_stop: Hook { takes, fails: false }, ..Hooks::default() };
        Run {
            ready_after,
            on_term,
            hooks,
            exit_after: finishes.then_some(length),
            ..Run::default()
        }
    })
}
