//! A backend for the tests of code that submits or follows load tests.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kube::ResourceExt;

use super::{Backend, Object, Observed, Progress, Request};
use crate::{FieldError, LoadTest, Spec};

/// A backend that answers as it is told, and notes its calls. Its clones share both.
///
/// At first it accepts every spec, wants no objects, and reports [`Progress::Running`]. A controller
/// sees a new answer at its next pass, within 30 seconds.
///
/// ```
/// use podsim_loadtest::{Call, FieldError, MockBackend, Registry, Settings, Spec};
///
/// let mock = MockBackend::new("K6");
/// let registry = Registry::empty(Settings::default()).with(mock.clone())?;
/// mock.refuse(Some(FieldError::new("spec.testFile", "it has no default function")));
///
/// let spec = Spec::new("K6", 1, "");
/// assert!(registry.get("K6")?.transform(&spec).is_err());
/// assert_eq!(mock.calls(), [Call::Transform(Box::new(spec))]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct MockBackend {
    type_: String,
    script: Arc<Mutex<Script>>,
}

#[derive(Debug)]
struct Script {
    refusal: Option<FieldError>,
    objects: Vec<Object>,
    progress: Progress,
    calls: Vec<Call>,
}

/// A call that a [`MockBackend`] has had.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Call {
    /// [`Backend::transform`] of this spec.
    Transform(Box<Spec>),
    /// [`Backend::objects`] for the test of this name.
    Objects(String),
    /// [`Backend::sync_status`] for the test of this name.
    SyncStatus(String),
}

impl MockBackend {
    /// A mock for this `spec.type`.
    pub fn new(type_: impl Into<String>) -> Self {
        let script =
            Script { refusal: None, objects: vec![], progress: Progress::Running, calls: vec![] };
        Self { type_: type_.into(), script: Arc::new(Mutex::new(script)) }
    }

    /// From now on refuses every spec with this error, or with `None` accepts them again.
    pub fn refuse(&self, error: Option<FieldError>) {
        self.script().refusal = error;
    }

    /// From now on wants these objects for every test.
    pub fn want(&self, objects: Vec<Object>) {
        self.script().objects = objects;
    }

    /// From now on says this of every launched test.
    pub fn report(&self, progress: Progress) {
        self.script().progress = progress;
    }

    /// Its calls so far, in order.
    pub fn calls(&self) -> Vec<Call> {
        self.script().calls.clone()
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, call: Call) -> MutexGuard<'_, Script> {
        let mut script = self.script();
        script.calls.push(call);
        script
    }
}

impl Backend for MockBackend {
    fn type_(&self) -> &str {
        &self.type_
    }

    fn transform(&self, spec: &Spec) -> Result<Spec, FieldError> {
        let refusal = self.note(Call::Transform(Box::new(spec.clone()))).refusal.clone();
        refusal.map_or_else(|| Ok(spec.clone()), Err)
    }

    fn objects(&self, request: &Request<'_>) -> Result<Vec<Object>, FieldError> {
        Ok(self.note(Call::Objects(request.name.to_owned())).objects.clone())
    }

    fn sync_status(&self, test: &LoadTest, _: &Observed) -> Progress {
        self.note(Call::SyncStatus(test.name_any())).progress.clone()
    }
}
