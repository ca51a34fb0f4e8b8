//! The scripts that give a JMeter worker its data, run by a real shell.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use podsim_loadtest::Spec;
use serde_json::json;

use crate::samples::{self, REMOTE};

const UNPACK: usize = 0;
const FETCH: usize = 1;

fn spec(data: &str) -> Spec {
    let mut spec = Spec::new("JMeter", 1, "plan");
    spec.test_data = data.into();
    spec.env_vars.extend(["ENABLED", "BUCKET"].map(|key| (format!("{REMOTE}_{key}"), "on".into())));
    spec
}

fn packed(data: &str) -> String {
    samples::objects(spec(data))
        .unwrap()
        .iter_mut()
        .find_map(samples::packed_chunk)
        .unwrap()
        .clone()
}

/// Runs an init container in `folder`, where rclone is a script. The error is its termination message.
fn run(container: usize, folder: &Path) -> Result<(), String> {
    let objects = samples::objects(spec("")).unwrap();
    let worker = json!(objects.iter().find(|object| object.kind() == "Pod"));
    let script = worker["spec"]["initContainers"][container]["command"][2].as_str().unwrap();
    let paths = [
        ("/testdatatmp/", ""),
        ("/testdata/", ""),
        ("/dev/", ""),
        ("/customdata", "customdata"),
        ("/usr/local/bin/", "sh "),
    ];
    let script =
        paths.iter().fold(script.to_owned(), |script, (from, to)| script.replace(from, to));
    let said = Command::new("sh").args(["-c", &script]).current_dir(folder).output().unwrap();
    if said.status.success() {
        assert!(said.stdout.is_empty() && said.stderr.is_empty(), "{said:?}");
        return Ok(());
    }
    Err(fs::read_to_string(folder.join("termination-log")).unwrap())
}

#[test]
fn data_of_any_length_is_unpacked() {
    let mut remainders = BTreeSet::new();
    for data in ["", "a\n", "ab\n", "abc\n"] {
        let (folder, packed) = (tempfile::tempdir().unwrap(), packed(data));
        remainders.insert(packed.len() % 4);
        fs::write(folder.path().join("testdata.csv.gz"), packed).unwrap();
        assert_eq!(run(UNPACK, folder.path()), Ok(()));
        assert_eq!(fs::read_to_string(folder.path().join("testdata.csv")).unwrap(), data);
    }
    assert_eq!(remainders, [0, 2, 3].into());
}

#[test]
fn data_that_is_missing_or_damaged_fails_its_container() {
    let whole = packed("a,1\nb,2\n");
    for stored in [None, Some(""), Some(&whole[..20]), Some("not base64")] {
        let folder = tempfile::tempdir().unwrap();
        stored.iter().for_each(|it| fs::write(folder.path().join("testdata.csv.gz"), it).unwrap());
        let said = run(UNPACK, folder.path()).unwrap_err();
        assert_eq!(said, "the test data could not be unpacked\n");
    }
}

#[test]
fn a_fetch_that_fails_or_brings_nothing_fails_its_container() {
    let fetch = |rclone: &str| {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir_all(folder.path().join("customdata/lost+found")).unwrap();
        fs::write(folder.path().join("rclone"), rclone).unwrap();
        run(FETCH, folder.path())
    };
    assert_eq!(fetch("touch $3/users.csv"), Ok(()));
    assert_eq!(fetch("true"), Err("the remote data has no files\n".into()));
    let said = fetch("touch $3/half.csv; exit 5").unwrap_err();
    assert!(said.starts_with("the remote data could not be fetched"), "{said}");
}
