//! The settings of the controller and of its backends.

mod placement;
mod variables;

use std::{collections::BTreeMap, time::Duration};

use self::placement::Placement;
pub(crate) use self::variables::{Tool, Url, Variables, amount};
use crate::{FieldError, backends::BuiltIn};

/// All that can be set, checked as it is read.
///
/// ```
/// # use podsim_loadtest::Settings;
/// let settings = Settings::from_variables([("START_DEADLINE", "3m"), ("K6_MEMORY_LIMITS", "1Gi")])?
///     .node_selector("pool:load")?
///     .toleration("dedicated:load:Equal:NoSchedule")?;
///
/// let error = Settings::from_variables([("K6_MEMORY_LIMITS", "1GB")]).unwrap_err();
/// assert_eq!(error.field, "K6_MEMORY_LIMITS");
/// # Ok::<(), podsim_loadtest::FieldError>(())
/// ```
///
/// | Variable | Default | Meaning |
/// |---|---|---|
/// | `CLEANUP_THRESHOLD` | `1h` | how long a test is kept in its final phase; `0` is for ever |
/// | `START_DEADLINE` | `10m` | how long any one thing may hold up a start |
/// | `KANGAL_PROXY_URL` | | tools are told to send their reports to `URL/load-test/NAME/report` |
/// | `SYNC_HANDLER_TIMEOUT` | `60s` | one pass over a test |
/// | `KUBE_CLIENT_TIMEOUT` | `5s` | one request |
/// | `IMAGE_PULL_POLICY` | | replaces that of every container |
/// | `P_IMAGE_NAME`, `P_IMAGE_TAG` | Kangal's | for `P` in `JMETER_MASTER`, `JMETER_WORKER`, `LOCUST`, `K6`, `GHZ` |
/// | `LOCUST_IMAGE` | | the older name of `LOCUST_IMAGE_NAME`, which wins |
/// | `P_CPU_REQUESTS`, `P_CPU_LIMITS`, `P_MEMORY_REQUESTS`, `P_MEMORY_LIMITS` | | likewise, but with `LOCUST_MASTER` and `LOCUST_WORKER` |
/// | `JMETER_TESTDATA_DECOMPRESS_IMAGE` | `alpine:latest` | unpacks the test data |
/// | `JMETER_WORKER_REMOTE_CUSTOM_DATA_IMAGE` | `rclone/rclone:latest` | fetches remote data |
#[derive(Clone, Debug)]
#[must_use]
pub struct Settings {
    /// Zero keeps tests for ever.
    pub(crate) cleanup_threshold: Duration,
    pub(crate) start_deadline: Duration,
    pub(crate) pass_timeout: Duration,
    pub(crate) request_timeout: Duration,
    pub(crate) proxy_url: Option<Url>,
    pub(crate) pull_policy: Option<String>,
    pub(crate) namespace_annotations: BTreeMap<String, String>,
    pub(crate) placement: Placement,
    pub(crate) built_in: BuiltIn,
}

impl Default for Settings {
    fn default() -> Self {
        Self::read(&mut Variables::default())
    }
}

impl Settings {
    /// Reads the environment of the process. An empty variable counts as unset.
    pub fn from_env() -> Result<Self, FieldError> {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let mut variables = Variables::new(std::env::vars_os().map(|(k, v)| (text(k), text(v))));
        let settings = Self::read(&mut variables);
        variables.check_values().map(|()| settings)
    }

    /// Reads these variables in place of the environment. One that is not known is an error.
    pub fn from_variables(
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self, FieldError> {
        let mut variables =
            Variables::new(variables.into_iter().map(|(k, v)| (k.into(), v.into())));
        let settings = Self::read(&mut variables);
        variables.check_names()?;
        variables.check_values().map(|()| settings)
    }

    fn read(variables: &mut Variables) -> Self {
        Self {
            cleanup_threshold: variables.duration("CLEANUP_THRESHOLD", Duration::from_hours(1)),
            start_deadline: variables.timeout("START_DEADLINE", Duration::from_mins(10)),
            pass_timeout: variables.timeout("SYNC_HANDLER_TIMEOUT", Duration::from_mins(1)),
            request_timeout: variables.timeout("KUBE_CLIENT_TIMEOUT", Duration::from_secs(5)),
            proxy_url: variables.url("KANGAL_PROXY_URL"),
            pull_policy: variables
                .one_of("IMAGE_PULL_POLICY", &["Always", "IfNotPresent", "Never"]),
            namespace_annotations: BTreeMap::new(),
            placement: Placement::default(),
            built_in: BuiltIn::read(variables),
        }
    }

    /// Adds an annotation, written `key:value`, to each test's namespace.
    pub fn namespace_annotation(mut self, text: &str) -> Result<Self, FieldError> {
        self.namespace_annotations.extend([placement::pair("namespace-annotation", text)?]);
        Ok(self)
    }

    /// Adds an annotation, written `key:value`, to the pods of every backend but `Fake`.
    pub fn pod_annotation(mut self, text: &str) -> Result<Self, FieldError> {
        self.placement.annotations.extend([placement::pair("pod-annotation", text)?]);
        Ok(self)
    }

    /// Keeps those pods to nodes with a label, written `key:value`.
    pub fn node_selector(mut self, text: &str) -> Result<Self, FieldError> {
        self.placement.node_selector.extend([placement::node_label(text)?]);
        Ok(self)
    }

    /// Gives those pods a toleration, written `key:value:Operator:Effect`.
    pub fn toleration(mut self, text: &str) -> Result<Self, FieldError> {
        self.placement.tolerations.push(placement::toleration(text)?);
        Ok(self)
    }

    pub(crate) fn report_url(&self, test: &str) -> Option<String> {
        let proxy = self.proxy_url.as_ref()?.0.trim_end_matches('/');
        Some(format!("{proxy}/load-test/{test}/report"))
    }
}
