//! A restart at rest changes no later decision: each case is also played without it, and the two
//! runs have to agree from there on in every write, byte for byte, and in every request.

use podsim_apiserver::Change;
use podsim_sim::EPOCH;

use super::{
    play::Run,
    requests::What,
    safety::{Verdict, ensure},
};

/// Whether the runs were alike up to the restart. They are wherever a seed decides hash order and
/// jitter too.
pub fn are_comparable(one: &Run, other: &Run) -> bool {
    let [one, other] = [one, other].map(|run| split(run).0);
    one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same(one, other))
}

pub fn judge(restarted: &Run, undisturbed: &Run) -> Verdict {
    const WHY: &str = "a restart at rest changed a later decision";
    let [one, other] = [restarted, undisturbed].map(|run| split(run).1);
    for index in 0..one.len().max(other.len()) {
        let (one, other) = (one.get(index), other.get(index));
        let agree = one.zip(other).is_some_and(|(one, other)| is_same(one, other));
        ensure!(agree, "{WHY}:\nwith it {:?}\nwithout {:?}", one.map(show), other.map(show));
    }
    let [one, other] = [restarted, undisturbed].map(|run| {
        let quiet = run.milestones.as_ref().unwrap().quiet;
        let later = run.requests.iter().filter(|it| it.revision >= quiet);
        // A new instance offers the Events that still stand once more, and is told that they exist.
        let later = later.filter(|it| it.what != What::Event);
        later.map(|it| (it.at, &it.what)).collect::<Vec<_>>()
    });
    ensure!(one == other, "{WHY}:\nwith it {one:?}\nwithout {other:?}");
    Ok(())
}

/// The writes up to the quiet moment, and those after it.
fn split(run: &Run) -> (&[Change], &[Change]) {
    let quiet = run.milestones.as_ref().unwrap().quiet;
    run.history.split_at(run.history.partition_point(|it| it.object.meta.resource_version <= quiet))
}

fn is_same(one: &Change, other: &Change) -> bool {
    (one.at, one.kind, &one.object.json) == (other.at, other.kind, &other.object.json)
}

fn show(change: &Change) -> String {
    let at = change.at.duration_since(EPOCH);
    format!("at {at:?}, {} wrote {}", change.writer, change.object.value())
}
