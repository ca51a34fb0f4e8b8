//! Specs on the wire, and what is said of wrong ones.

use std::time::Duration;

use podsim_loadtest::{Image, LoadTest, MockBackend, Phase, Spec, parse_tags};
use serde_json::json;

use crate::samples::{self, REMOTE};

#[test]
fn a_test_is_read_as_kangal_writes_it_and_written_so_again() {
    let spec = json!({
        "type": "Locust",
        "overwrite": true,
        "masterConfig": {"image": "locust", "tag": "2"},
        "workerConfig": {"image": "", "tag": ""},
        "distributedPods": 2,
        "tags": {"team": "shop"},
        "testFile": "cGFzcw==",
        "testData": "YSxi",
        "envVars": {"A": "b"},
        "targetURL": "http://shop",
        "duration": 1_500_000_000,
    });
    let expected = json!({
        "apiVersion": "kangal.hellofresh.com/v1",
        "kind": "LoadTest",
        "metadata": {"name": "a"},
        "spec": spec,
    });
    let mut written = expected.clone();
    written["status"] = json!({"phase": "", "namespace": "", "jobStatus": {}, "pods": {"current": null, "desired": null}});
    let test: LoadTest = serde_json::from_value(written).unwrap();
    assert_eq!(test.spec.test_file, b"pass");
    assert_eq!(test.spec.duration, Duration::from_millis(1500));
    assert_eq!(json!(test), expected);

    let nulls = json!({"tags": null, "envVars": null, "distributedPods": null, "testFile": null});
    assert_eq!(serde_json::from_value::<Spec>(nulls).unwrap(), Spec::default());
}

#[test]
fn phases_are_read_in_any_case() {
    assert_eq!(Phase::parse("ERRored"), Ok(Some(Phase::Errored)));
    assert_eq!(Phase::parse(""), Ok(None));
    assert_eq!(Phase::parse("done").unwrap_err().problem, "unknown Load Test phase \"done\"");
}

#[test]
fn tags_are_split_trimmed_and_checked() {
    let tags = parse_tags(" team : a , ,url:http://x,team:b,").unwrap();
    assert_eq!(json!(tags), json!({"team": "b", "url": "http://x"}));
    for (text, expected) in [
        (":b", "missing tag label"),
        ("a", "missing tag value"),
        ("a: ", "missing tag value"),
        (&format!("a:{}", "x".repeat(64)), "tag value is too long"),
    ] {
        assert!(parse_tags(text).unwrap_err().problem.starts_with(expected), "{text}");
    }
}

#[test]
fn each_mistake_names_its_field() {
    let edited = |type_, edit: &dyn Fn(&mut Spec)| {
        let mut spec = Spec::new(type_, 1, "file");
        edit(&mut spec);
        LoadTest::new("test", spec)
    };
    let remote = |key: &str, value: &str| {
        let entries = [("ENABLED", "true"), ("BUCKET", "b"), (key, value)];
        let entries = entries.map(|(key, value)| (format!("{REMOTE}_{key}"), value.to_owned()));
        edited("JMeter", &|spec| spec.env_vars.extend(entries.clone()))
    };
    let named = |name: &str, type_| LoadTest::new(name, Spec::new(type_, 1, "file"));
    let tests = [
        named("test", "Jmeter"),
        named("test", "Gatling"),
        named("a.b", "Fake"),
        named("1st", "Locust"),
        named(&"a".repeat(57), "Locust"),
        LoadTest::new("test", Spec::new("Ghz", 0, "")),
        edited("K6", &|spec| spec.distributed_pods = i32::MAX),
        edited("Locust", &|spec| spec.test_file.clear()),
        edited("K6", &|spec| spec.test_data = vec![0; (1 << 20) + 1]),
        edited("K6", &|spec| drop(spec.env_vars.insert("A B\u{1b}".into(), String::new()))),
        edited("JMeter", &|spec| spec.csv.delimiter = Some('§')),
        remote("ENABLED", "maybe"),
        remote("VOLUME_SIZE", "1GB"),
        remote("VOLUME_SIZE", "0"),
        remote("STORAGECLASS", "Fast Disk"),
        remote("BUCKET", ""),
    ];
    let errors = tests.map(|test| samples::registry().objects(&test).unwrap_err().to_string());
    insta::assert_snapshot!("mistakes", errors.join("\n"));
}

#[test]
fn what_a_backend_does_not_use_gets_a_warning() {
    let mut warnings = Vec::new();
    for type_ in ["Fake", "JMeter", "Locust", "K6", "Ghz"] {
        let mut spec = samples::tests().remove(1).spec;
        (spec.type_, spec.distributed_pods) = (type_.into(), 5);
        (spec.worker_config, spec.csv.repeat_header) = (Image::new("own", ""), true);
        warnings.extend(samples::registry().get(type_).unwrap().warnings(&spec));
    }
    insta::assert_snapshot!("warnings", warnings.join("\n"));
}

#[test]
fn a_type_has_one_backend_in_each_registry() {
    let error = samples::registry().with(MockBackend::new("K6")).unwrap_err();
    assert_eq!(error.to_string(), "backend already registered: K6");
    assert!(samples::registry().with(MockBackend::new("Own")).unwrap().get("Own").is_ok());
    assert!(samples::registry().get("Own").is_err());
}
