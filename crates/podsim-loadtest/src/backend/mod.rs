//! What a backend is, and what it works with.

mod cut_short;
mod job;
mod mock;
mod object;
mod observed;
mod preparation;
mod progress;
mod registry;

use std::fmt;

pub(crate) use self::{
    job::{JobState, RELEASED, STOPPED},
    observed::controller_uid,
    progress::{restarts, since},
    registry::TEST_LABEL,
};
pub use self::{
    mock::{Call, MockBackend},
    object::Object,
    observed::Observed,
    progress::{Explanation, Progress},
    registry::{DuplicateBackend, Registry},
};
use crate::{FieldError, LoadTest, Spec, secrets::without_credentials};

/// Runs one load-testing tool. Every method is a pure function; the controller does the I/O.
///
/// Load must come from Jobs, which the controller starts once. A pod that belongs to no Job is a
/// server for them: it must be ready before they are made, and last until they are complete. Fetch
/// data in an init container that exits with an error if it cannot, so that its pod sends no load.
///
/// ```
/// use podsim_loadtest::{Backend, FieldError, Object, Registry, Request, Settings, Spec};
///
/// struct Hey;
///
/// impl Backend for Hey {
///     fn type_(&self) -> &str {
///         "Hey"
///     }
///
///     fn transform(&self, spec: &Spec) -> Result<Spec, FieldError> {
///         match spec.target_url.is_empty() {
///             true => Err(FieldError::new("spec.targetURL", "it is required")),
///             false => Ok(spec.clone()),
///         }
///     }
///
///     fn objects(&self, request: &Request<'_>) -> Result<Vec<Object>, FieldError> {
///         let hey = serde_json::json!({"name": "hey", "image": "hey:1", "args": [request.spec.target_url]});
///         let job = serde_json::json!({
///             "metadata": {"name": "hey"},
///             "spec": {"template": {"spec": {"containers": [hey]}}},
///         });
///         Ok(vec![Object::Job(serde_json::from_value(job).expect("it is a Job"))])
///     }
/// }
///
/// let registry = Registry::new(Settings::default()).with(Hey)?;
/// # Ok::<(), podsim_loadtest::DuplicateBackend>(())
/// ```
pub trait Backend: Send + Sync + 'static {
    /// The `spec.type` that it serves.
    fn type_(&self) -> &str;

    /// Checks a spec, and fills in its defaults. Both a submission and the controller call this, so
    /// its result must come through it unchanged.
    fn transform(&self, spec: &Spec) -> Result<Spec, FieldError>;

    /// Says what an acceptable spec asks for in vain.
    fn warnings(&self, _spec: &Spec) -> Vec<String> {
        Vec::new()
    }

    /// Whether its pods get the annotations, node selector and tolerations of the settings.
    fn takes_pod_settings(&self) -> bool {
        true
    }

    /// All that a test needs, in the order of creation. [`Registry::objects`] adds what is common.
    fn objects(&self, request: &Request<'_>) -> Result<Vec<Object>, FieldError>;

    /// Chooses what to create now, on each pass before the launch.
    ///
    /// By default that is all that is missing, but no Job until every wanted pod is ready.
    fn sync<'a>(&self, wanted: &'a [Object], observed: &Observed) -> Vec<&'a Object> {
        let may_make_jobs = observed.has_ready_pods(wanted);
        let missing = wanted.iter().filter(|object| !observed.contains(object));
        missing.filter(|object| may_make_jobs || object.as_job().is_none()).collect()
    }

    /// Judges a test, on each pass from the launch to a final phase.
    ///
    /// By default it is [`Observed::progress`].
    fn sync_status(&self, _test: &LoadTest, observed: &Observed) -> Progress {
        observed.progress()
    }
}

/// The test whose objects are asked for.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The test as it is stored.
    pub test: &'a LoadTest,
    /// Its name.
    pub name: &'a str,
    /// Its spec after [`Backend::transform`].
    pub spec: &'a Spec,
    /// Where the tool may send its report.
    pub report_url: Option<&'a str>,
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("name", &self.name)
            .field("spec", self.spec)
            .field("report_url", &self.report_url.map(without_credentials))
            .finish_non_exhaustive()
    }
}
