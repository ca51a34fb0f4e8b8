//! What must hold of the pure part, on a snapshot from the run: reading a policy, and planning.

use std::collections::BTreeSet;

use podsim_evict::{Policy, Snapshot};
use podsim_kube::yaml;
use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use super::case::Case;
use super::rules::{Guards, Profile, Rules};
use super::{Coverage, Verdict, ensure};

const STRAY: &str = "strayKey";

/// A change to a policy. A number picks one of its mappings or characters.
#[derive(Clone, Debug)]
pub enum Slip {
    AddsKey(usize),
    RenamesKey(usize),
    ReplacesValue(usize, Value),
    Inserts(usize, String),
    Cuts(usize, usize),
}

pub fn any_slip() -> impl Strategy<Value = Slip> {
    let values =
        [json!(-1), json!(1e30), json!("yes"), json!(""), json!([[]]), json!({}), json!(null)];
    let scraps = [
        ":",
        "- ",
        "\n",
        "\t",
        "&a ",
        "*a",
        "<<: ",
        "---\n",
        "!!binary ",
        "[",
        "'",
        "#",
        "9",
        "é\0",
    ];
    let place = || 0..4096usize;
    prop_oneof![
        place().prop_map(Slip::AddsKey),
        place().prop_map(Slip::RenamesKey),
        (place(), select(values.to_vec())).prop_map(|(at, value)| Slip::ReplacesValue(at, value)),
        (place(), select(scraps.to_vec())).prop_map(|(at, text)| Slip::Inserts(at, text.into())),
        (place(), 1..40usize).prop_map(|(at, length)| Slip::Cuts(at, length)),
    ]
}

/// The pointer of each mapping whose keys are the format's own, with each of those.
fn keys(value: &Value, pointer: &str, found: &mut Vec<(String, String)>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        keys(item, &format!("{pointer}/{index}"), found);
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        found.push((pointer.to_owned(), key.clone()));
        if !key.ends_with("hresholds") {
            keys(inner, &format!("{pointer}/{key}"), found);
        }
    }
}

fn slipped(mut document: Value, slip: &Slip) -> String {
    let mut all = Vec::new();
    keys(&document, "", &mut all);
    if let Slip::AddsKey(at) | Slip::RenamesKey(at) | Slip::ReplacesValue(at, _) = slip {
        let (pointer, key) = &all[at % all.len()];
        let mapping = document.pointer_mut(pointer).unwrap();
        match slip {
            Slip::ReplacesValue(_, value) => mapping[key] = value.clone(),
            Slip::RenamesKey(_) => {
                mapping[STRAY] = mapping.as_object_mut().unwrap().remove(key).into()
            }
            _ => mapping[STRAY] = 1.into(),
        }
    }
    let mut text = yaml::to_string(&document).unwrap();
    match slip {
        Slip::Inserts(at, scrap) => text.insert_str(at % text.len(), scrap),
        Slip::Cuts(at, length) => {
            drop(text.drain(at % text.len()..text.len().min(at % text.len() + length)))
        }
        _ => {}
    }
    text
}

/// Any text gives a policy or located mistakes, no key is passed over, and a policy reads back.
pub fn texts_are_read_whole(case: &Case, snapshot: &Snapshot, coverage: &mut Coverage) -> Verdict {
    let text = slipped(case.rules.document(), &case.slip);
    let stray = text.lines().position(|line| line.contains(STRAY)).map(|index| index as u32 + 1);
    let read = text.parse::<Policy>();
    coverage.note_if(stray.is_some(), "a policy has a stray key");
    coverage.note_if(read.is_err() && stray.is_none(), "a changed policy is refused");
    coverage.note_if(read.is_ok(), "a changed policy is accepted");
    let mistakes = read.as_ref().err().map_or(&[][..], |error| error.mistakes());
    let lines = 1..=text.lines().count() as u32 + 1;
    ensure!(mistakes.iter().all(|it| lines.contains(&it.line)), "{mistakes:?} lie outside\n{text}");
    let is_found = |line| mistakes.iter().any(|it| it.line == line && it.key.ends_with(STRAY));
    ensure!(stray.is_none_or(is_found), "{mistakes:?} miss the stray key of\n{text}");

    let policy = read.unwrap_or_else(|_| case.rules.policy());
    let again = policy.to_string().parse::<Policy>();
    let is_same =
        |again: &Policy| *again == policy && again.plan(snapshot) == policy.plan(snapshot);
    ensure!(again.as_ref().is_ok_and(is_same), "this reads back as {again:?}:\n{policy}");
    Ok(())
}

pub fn order_changes_nothing(case: &Case, snapshot: &Snapshot, coverage: &mut Coverage) -> Verdict {
    fn shuffle<T>(items: &mut [T], mut seed: u64) {
        for last in (1..items.len()).rev() {
            items.swap(last, (seed % (last as u64 + 1)) as usize);
            seed = seed.rotate_left(7).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }
    let (policy, mut shuffled) = (case.rules.policy(), snapshot.clone());
    shuffle(&mut shuffled.pods, case.seed);
    shuffle(&mut shuffled.nodes, case.seed >> 8);
    shuffle(&mut shuffled.budgets, case.seed >> 16);
    shuffled.namespaces.reverse();
    shuffled.claims.reverse();
    shuffled.volumes.reverse();
    let [plan, other] = [snapshot, &shuffled].map(|snapshot| policy.plan(snapshot).unwrap());
    ensure!(plan == other, "in another order, {plan:?} becomes {other:?}");
    coverage.note_if(!plan.evictions.is_empty(), "a shuffled snapshot has victims");
    Ok(())
}

fn evictable(guards: Guards, snapshot: &Snapshot) -> BTreeSet<String> {
    let profiles = vec![Profile { rules: Vec::new(), guards }];
    let (rules, mut names) =
        (Rules { limits: [None; 3], reports_failures: false, profiles }, BTreeSet::new());
    let plan = rules.policy().plan_with(snapshot, |cycle| {
        let pods = cycle.all_pods().into_iter().filter(|pod| cycle.filter(pod).is_ok());
        names.extend(pods.filter_map(|pod| pod.pod().metadata.name.clone()));
    });
    plan.map(|_| names).unwrap()
}

/// One more guard frees no pod, and both ways to write guards mean the same.
pub fn guards_only_add(case: &Case, snapshot: &Snapshot, coverage: &mut Coverage) -> Verdict {
    let guards = case.rules.profiles[0].guards;
    let stricter = [
        Guards { threshold: Some(guards.threshold.map_or(100, |bar| bar / 10)), ..guards },
        Guards { min_replicas: guards.min_replicas.max(2) + 1, ..guards },
        Guards { min_age: true, ..guards },
        Guards { heeds_reluctance: true, ..guards },
        Guards { takes_scratch: false, ..guards },
        Guards { takes_critical: false, ..guards },
        Guards { takes_failed_bare: false, ..guards },
        Guards { spares_claims: true, ..guards },
        Guards { needs_budget: true, ..guards },
    ];
    let stricter = stricter[case.seed as usize % stricter.len()];
    let restyled = Guards { as_lists: !guards.as_lists, ..guards };
    let [free, fewer, same] = [guards, stricter, restyled].map(|it| evictable(it, snapshot));
    ensure!(fewer.is_subset(&free), "{stricter:?} frees {fewer:?}, and not only {free:?}");
    ensure!(same == free, "in the other style it frees {same:?}, and not {free:?}");
    coverage.note_if(fewer.len() < free.len(), "one more guard spares a pod");
    Ok(())
}
