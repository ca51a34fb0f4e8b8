//! Runs every file under `scenarios/`, and compares its timeline with the one under `snapshots/`.
//!
//! `PODSIM_ONLY=steps` narrows the test to one folder or file below `scenarios/`, and
//! `INSTA_UPDATE=always` writes the snapshots.

use std::collections::BTreeSet;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::command::{podsim, repository};

#[test]
fn every_scenario_passes_with_its_recorded_timeline() {
    let only = std::env::var("PODSIM_ONLY").unwrap_or_default();
    let only = Path::new(only.strip_prefix("scenarios/").unwrap_or(&only));
    let path = Path::new("scenarios").join(only);
    let said = podsim(&repository(), &["run", "--timeline", path.to_str().unwrap()]);
    assert_ne!(said.code, 2, "{}", said.stderr);

    let mut problems = Vec::new();
    let mut expected = BTreeSet::new();
    for (header, body) in results(&said.stdout) {
        // A scenario that draws faults has no time after its name.
        let (title, description) = header[5..].split_once(": ").unwrap();
        let scenario = title.split_once(" (").map_or(title, |(scenario, _)| scenario);
        let snapshot =
            Path::new("snapshots").join(Path::new(scenario).strip_prefix("scenarios").unwrap());
        let snapshot = repository().join(snapshot.with_extension("snap"));
        if header.starts_with("FAIL") {
            problems.push(format!("{header}\n{body}"));
        } else if catch_unwind(|| compare(&snapshot, description, &body)).is_err() {
            problems.push(format!("{scenario}: its timeline is new or has changed"));
        }
        expected.insert(snapshot);
    }
    assert!(!expected.is_empty(), "no result in {:?}", said.stdout);
    let orphans = snapshots(only).filter(|snapshot| !expected.contains(snapshot));
    problems.extend(
        orphans.map(|orphan| format!("{}: it has no scenario; delete it", orphan.display())),
    );
    assert!(
        problems.is_empty(),
        "{}\n\nTo accept timelines: INSTA_UPDATE=always cargo test -p podsim-cli timelines",
        problems.join("\n")
    );
}

/// Each scenario's line of results, with what is printed below it.
fn results(output: &str) -> Vec<(&str, String)> {
    let mut results: Vec<(&str, String)> = Vec::new();
    let (without_summary, _) = output.trim_end().rsplit_once('\n').unwrap();
    for line in without_summary.lines() {
        if line.starts_with("ok   ") || line.starts_with("FAIL ") {
            results.push((line, String::new()));
        } else if let Some((_, body)) = results.last_mut() {
            body.extend([line, "\n"]);
        }
    }
    results
}

fn compare(snapshot: &Path, description: &str, timeline: &str) {
    let name = snapshot.file_stem().unwrap().to_str().unwrap();
    insta::with_settings!({
        snapshot_path => snapshot.parent().unwrap(),
        prepend_module_to_snapshot => false,
        omit_expression => true,
        description => description,
    }, {
        insta::assert_snapshot!(name, timeline);
    });
}

fn snapshots(below: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(repository().join("snapshots").join(below)).into_iter().flatten();
    entries
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|ending| ending == "snap"))
}
