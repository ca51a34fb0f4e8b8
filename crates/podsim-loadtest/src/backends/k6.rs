//! k6: a Job for each segment of the load.

use podsim_kube::duration;

use super::{
    checks::{self, Field},
    parts::{self, WORKER},
    standalone::{self, Files, JOB},
};
use crate::{Backend, FieldError, Object, Request, Spec, settings::Tool};

#[derive(Clone, Debug)]
pub(super) struct K6(pub Tool);

impl Backend for K6 {
    fn type_(&self) -> &str {
        "K6"
    }

    fn transform(&self, spec: &Spec) -> Result<Spec, FieldError> {
        let spec = standalone::transform(spec, &self.0)?;
        checks::validate_env(&spec).map(|()| spec)
    }

    fn warnings(&self, spec: &Spec) -> Vec<String> {
        checks::warnings(spec, &[Field::Master, Field::TestData, Field::EnvVars, Field::Duration])
    }

    fn objects(&self, request: &Request<'_>) -> Result<Vec<Object>, FieldError> {
        let files = Files::new(request, "test.js", "testdata");
        let secret = parts::env_secret(request);
        let env_from = parts::env_from(secret.as_ref());
        let labels = [("name", JOB), WORKER];
        let jobs = arguments(request.spec).into_iter().enumerate().map(|(index, args)| {
            let mut pod = parts::spread(files.pod("k6", &self.0, args));
            pod.containers.iter_mut().for_each(|it| it.env_from.clone_from(&env_from));
            parts::job(parts::metadata(&format!("{JOB}-{index}"), &labels), 1, &labels, pod).into()
        });
        Ok(files.config_maps().chain(secret.map(Object::from)).chain(jobs).collect())
    }
}

/// Those of each segment.
fn arguments(spec: &Spec) -> Vec<Vec<String>> {
    let mut common = parts::words(&["run", "/data/test.js"]);
    if !spec.duration.is_zero() {
        common.extend(["--duration".to_owned(), duration::format_go(spec.duration)]);
    }
    let segments = spec.distributed_pods;
    if segments == 1 {
        return vec![common];
    }
    let inner = (1..segments).map(|bound| format!("{bound}/{segments}"));
    let bounds: Vec<_> =
        ["0".to_owned()].into_iter().chain(inner).chain(["1".to_owned()]).collect();
    let sequence = bounds.join(",");
    let with_segment = |ends: &[String]| {
        let flags =
            ["--execution-segment", &ends.join(":"), "--execution-segment-sequence", &sequence];
        [common.clone(), parts::words(&flags)].concat()
    };
    bounds.windows(2).map(with_segment).collect()
}
