//! Backends with one flaw each, which show that the checks can fail.

use std::sync::Arc;

use k8s_openapi::api::batch::v1::Job;
use podsim::{Cluster, FailureKind, FaultKind, Faults, Sim};
use podsim_loadtest::{
    Backend, FieldError, LoadTest, Object, Observed, Progress, Registry, Request, Settings, Spec,
};
use proptest::strategy::Strategy;

use super::{
    Backends,
    case::{TYPES, Weather, any_case},
    explore, library,
};
use crate::support::seeded;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flaw {
    /// Takes its Service as the sign that all was made.
    Marker,
    /// Makes the master without waiting for the workers.
    Hasty,
    /// Takes a failed Job for a finished one.
    Lenient,
    /// Reports a failure only once no Job is active.
    Patient,
    /// Takes the first failed pull for a failure.
    Impatient,
    /// Waits for a pod without a deadline.
    Hopeful,
    /// Creates its objects in the wrong order.
    Backwards,
    /// Loses the first row of its data.
    Careless,
    /// Lets its Jobs replace a failed pod.
    Retrying,
}

struct Flawed(Arc<dyn Backend>, Flaw);

impl Backend for Flawed {
    fn type_(&self) -> &str {
        self.0.type_()
    }

    fn transform(&self, spec: &Spec) -> Result<Spec, FieldError> {
        let mut spec = spec.clone();
        match self.1 {
            Flaw::Careless if spec.test_data.starts_with(b"0,plain\n") => {
                drop(spec.test_data.drain(..8))
            }
            Flaw::Retrying => spec.backoff_limit = 1,
            _ => {}
        }
        self.0.transform(&spec)
    }

    fn objects(&self, request: &Request<'_>) -> Result<Vec<Object>, FieldError> {
        let mut objects = self.0.objects(request)?;
        if self.1 == Flaw::Backwards {
            objects.reverse();
        }
        Ok(objects)
    }

    fn sync<'a>(&self, wanted: &'a [Object], observed: &Observed) -> Vec<&'a Object> {
        let has_service = wanted.iter().any(|it| it.kind() == "Service" && observed.contains(it));
        match self.1 {
            Flaw::Marker if has_service => Vec::new(),
            Flaw::Hasty => wanted.iter().filter(|object| !observed.contains(object)).collect(),
            _ => self.0.sync(wanted, observed),
        }
    }

    fn sync_status(&self, test: &LoadTest, observed: &Observed) -> Progress {
        let is_active = |job: &Job| job.status.as_ref().is_some_and(|it| it.active > Some(0));
        match (self.1, self.0.sync_status(test, observed)) {
            (Flaw::Lenient, Progress::Errored(_)) => Progress::Finished,
            (Flaw::Patient, Progress::Errored(why))
                if why.reason == "JobFailed" && observed.jobs().any(is_active) =>
            {
                Progress::Running
            }
            (Flaw::Impatient, Progress::Waiting { on, .. }) if on.reason == "ImagePullFailed" => {
                Progress::Errored(on)
            }
            (Flaw::Hopeful, Progress::Waiting { .. }) => Progress::Starting,
            (_, progress) => progress,
        }
    }
}

fn registry(flaw: Flaw, settings: Settings) -> Registry {
    let sound = Registry::new(settings.clone());
    TYPES.iter().fold(Registry::empty(settings), |registry, type_| {
        registry.with(Flawed(Arc::clone(sound.get(type_).unwrap()), flaw)).unwrap()
    })
}

#[test]
fn the_properties_catch_each_flaw() {
    for (flaw, type_, expected) in [
        (Flaw::Marker, "Locust", "errored without a real failure: StartDeadline"),
        (Flaw::Hasty, "JMeter", "the master was created before its workers were ready"),
        (Flaw::Lenient, "Fake", "finished, with"),
        (Flaw::Patient, "Locust", "a pass saw a failed Job"),
        (Flaw::Impatient, "Fake", "errored without a real failure: ImagePullFailed"),
        (Flaw::Hopeful, "Fake", "never ended"),
        (Flaw::Backwards, "Ghz", "a pod needs what was not created before it"),
        (Flaw::Careless, "JMeter", "the chunks are not the rows"),
        (Flaw::Retrying, "Fake", "started twice"),
    ] {
        let backends: Backends = Arc::new(move |settings| registry(flaw, settings));
        let cases = any_case().prop_map(move |mut case| {
            case.tests.truncate(1);
            (case.tests[0].type_, case.weather) = (type_, Weather::Faults);
            case
        });
        let violation = explore(cases, seeded(500, 0), &backends).expect_err(expected);
        assert!(violation.lines().next().unwrap().contains(expected), "{expected}? {violation}");
    }
}

const FINISHES: &str = "the test is finished";

/// It names no fault.
fn explore_locust(faults: Faults, registry: Registry) -> Result<podsim::Summary, podsim::Failure> {
    Sim::new().faults(faults).seeds(25).try_run(move |cluster: Cluster| {
        let registry = registry.clone();
        async move {
            library::start(&cluster, registry).await?;
            cluster.apply(&LoadTest::new("shop", Spec::new("Locust", 1, "import locust"))).await?;
            cluster.until(FINISHES, |state| library::phase(state, "shop") == "finished").await
        }
    })
}

#[test]
fn exploration_catches_a_marker_object_and_shrinks_it_to_one_fault() {
    // A test whose pod dies is rightly errored.
    let faults = Faults::all().without(FaultKind::KillPod).without(FaultKind::KillNode);
    let flawed = registry(Flaw::Marker, Settings::default());
    assert!(explore_locust(Faults::none(), flawed.clone()).is_ok());

    let failure = explore_locust(faults.clone(), flawed).unwrap_err();
    println!("{}\n{failure}", failure.summary());
    assert_eq!(*failure.kind(), FailureKind::Step(FINISHES.into()));
    assert_eq!(failure.faults().len(), 1);

    explore_locust(faults, Registry::new(Settings::default())).unwrap_or_else(|it| panic!("{it}"));
}
