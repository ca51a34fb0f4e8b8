//! Generated tests, what their pods do, and what befalls them.

use std::time::Duration;

use podsim_loadtest::{Settings, Spec};
use proptest::{bool::weighted, collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

pub use crate::support::Weather;

pub const TYPES: &[&str] = &["Fake", "JMeter", "Locust", "K6", "Ghz"];
pub const START_DEADLINE: Duration = Duration::from_secs(90);
pub const THRESHOLD: Duration = Duration::from_secs(15);
/// Without faults or mishaps, a sound test is over this soon.
pub const USUAL_LENGTH: Duration = Duration::from_secs(60);
pub const HEADER: [&str; 2] = ["id", "note"];

#[derive(Clone, Debug)]
pub struct Case {
    pub seed: u64,
    pub weather: Weather,
    pub cleans_up: bool,
    /// They are named `a` and `b`.
    pub tests: Vec<Test>,
    pub mishaps: Vec<(Moment, Mishap)>,
}

#[derive(Clone, Debug)]
pub struct Test {
    pub type_: &'static str,
    pub pods: i32,
    pub story: Story,
    /// Whether it was transformed first, as by a submission.
    pub is_submitted: bool,
    pub rows: usize,
    pub repeats_header: bool,
    pub has_env: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Story {
    Succeeds,
    PullFailsOnce,
    /// The pods of its last Job fail, while any others run on.
    FailsAfterSeconds(u64),
    PullAlwaysFails,
    WrongSpec,
    /// Someone else has a namespace of its name, with the labels that Kangal goes by.
    Squatted,
}

/// When a mishap comes: after the one before, and then as soon as this holds of test `a`.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    HasAnObject,
    HasAJob,
    IsLaunched,
    Runs,
    IsOver,
}

/// It befalls test `a`. A number picks one of the objects that there are.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    DeleteJob(usize),
    DeletePod(usize),
    DeleteConfigMap(usize),
    KillProcess(usize),
    DeleteNamespace,
    /// Deletes the test, and at once creates another of its name.
    Recreate,
    RestartController,
}

pub fn any_case() -> impl Strategy<Value = Case> {
    use {Mishap::*, Moment::*};
    let tests = prop_oneof![4 => vec(any_test(), 1), 1 => vec(any_test(), 2)];
    let pick = || 0..4_usize;
    let mishap = prop_oneof![
        4 => pick().prop_map(DeleteJob),
        2 => pick().prop_map(DeletePod),
        1 => pick().prop_map(DeleteConfigMap),
        1 => pick().prop_map(KillProcess),
        1 => Just(DeleteNamespace),
        1 => Just(Recreate),
        1 => Just(RestartController),
    ];
    let mishap = (select(&[HasAnObject, HasAJob, IsLaunched, Runs, Runs, IsOver][..]), mishap);
    let mishaps = prop_oneof![2 => Just(Vec::new()), 3 => vec(mishap, 1..3)];
    (any::<u64>().no_shrink(), Weather::any(), weighted(0.8), tests, mishaps).prop_map(
        |(seed, weather, cleans_up, tests, mishaps)| Case {
            seed,
            weather,
            cleans_up,
            tests,
            mishaps,
        },
    )
}

fn any_test() -> impl Strategy<Value = Test> {
    let story = prop_oneof![
        9 => Just(Story::Succeeds),
        2 => Just(Story::PullFailsOnce),
        4 => select(&[1, 20][..]).prop_map(Story::FailsAfterSeconds),
        3 => Just(Story::PullAlwaysFails),
        1 => Just(Story::WrongSpec),
        1 => Just(Story::Squatted),
    ];
    let type_ = prop_oneof![1 => Just("JMeter"), 5 => select(TYPES)];
    let pods = select(&[1, 1, 2, 2, 2, 3][..]);
    (type_, pods, story, any::<bool>(), 0..8_usize, any::<bool>(), any::<bool>()).prop_map(
        |(type_, pods, story, is_submitted, rows, repeats_header, has_env)| Test {
            type_,
            pods,
            story,
            is_submitted,
            rows,
            repeats_header,
            has_env,
        },
    )
}

impl Case {
    pub fn named_tests(&self) -> impl Iterator<Item = (&'static str, &Test)> {
        ["a", "b"].into_iter().zip(&self.tests)
    }

    pub fn settings(&self) -> Settings {
        let threshold = if self.cleans_up { THRESHOLD } else { Duration::ZERO };
        let durations = [("START_DEADLINE", START_DEADLINE), ("CLEANUP_THRESHOLD", threshold)];
        Settings::from_variables(durations.map(|(name, it)| (name, format!("{it:?}")))).unwrap()
    }

    /// The behaviors, as a scenario has them.
    pub fn cluster(&self) -> Value {
        let behaviors = self.named_tests().flat_map(|(name, test)| test.behaviors(name));
        json!({"behaviors": behaviors.collect::<Value>()})
    }
}

impl Test {
    pub fn data_rows(&self) -> Vec<[String; 2]> {
        let notes = ["plain", "a,b", "say \"hi\"", "two\nlines", ""].into_iter().cycle();
        (0..self.rows).zip(notes).map(|(id, note)| [id.to_string(), note.to_owned()]).collect()
    }

    pub fn spec(&self) -> Spec {
        let mut spec = Spec::new(self.type_, self.pods, "file");
        let mut csv = csv::Writer::from_writer(Vec::new());
        if self.repeats_header {
            csv.write_record(HEADER).unwrap();
        }
        self.data_rows().iter().for_each(|row| csv.write_record(row).unwrap());
        (spec.test_data, spec.csv.repeat_header) = (csv.into_inner().unwrap(), self.repeats_header);
        if self.has_env {
            let remote = |key| (format!("JMETER_WORKER_REMOTE_CUSTOM_DATA_{key}"), "true".into());
            spec.env_vars.extend(["ENABLED", "BUCKET"].map(remote));
        }
        spec
    }

    /// Makes the spec on the wire wrong, in a way that the server lets through.
    pub fn spoil(&self, spec: &mut Value) {
        match self.type_ {
            "Fake" => spec["type"] = json!("Gatling"),
            "JMeter" => spec["testData"] = json!("YSxiCmM="),
            "Locust" => spec["testFile"] = json!("not base64!"),
            "K6" => spec["distributedPods"] = json!(i32::MAX),
            _ => spec["testFile"] = json!(""),
        }
    }

    fn behaviors(&self, name: &str) -> Vec<Value> {
        let on = |key: &str, glob: &str, run: Value| {
            let mut behavior = json!({"match": {"namespace": name, key: glob}, "runs": [run]});
            match self.story {
                Story::PullFailsOnce => {
                    behavior["pull"] = json!({"fails": "unreachable", "times": 1})
                }
                Story::PullAlwaysFails => behavior["pull"] = json!({"fails": "notFound"}),
                _ => {}
            }
            behavior
        };
        let lasts =
            |seconds: u64, code: i32| json!({"exitAfter": format!("{seconds}s"), "exitCode": code});
        let mut behaviors = vec![on("container", "loadtest-worker", json!({}))];
        let mut usual = lasts(5, 0);
        if let Story::FailsAfterSeconds(seconds) = self.story {
            let last_job = match self.type_ {
                "Locust" => format!("{name}-worker-*"),
                "K6" => format!("loadtest-job-{}-*", self.pods - 1),
                "Ghz" => "loadtest-job-*".to_owned(),
                _ => "loadtest-master-*".to_owned(),
            };
            behaviors.push(on("pod", &last_job, lasts(seconds, 1)));
            usual = lasts(40, 0);
        }
        let tools = ["loadtest-master", "locust", "k6", "ghz"];
        behaviors.extend(tools.map(|tool| on("container", tool, usual.clone())));
        behaviors
    }
}
