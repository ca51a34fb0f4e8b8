//! ghz, for gRPC: one Job whose pods all do the same.

use super::{
    checks::{self, Field},
    parts,
    standalone::{self, Files, JOB},
};
use crate::{Backend, FieldError, Object, Request, Spec, settings::Tool};

#[derive(Clone, Debug)]
pub(super) struct Ghz(pub Tool);

impl Backend for Ghz {
    fn type_(&self) -> &str {
        "Ghz"
    }

    fn transform(&self, spec: &Spec) -> Result<Spec, FieldError> {
        standalone::transform(spec, &self.0)
    }

    fn warnings(&self, spec: &Spec) -> Vec<String> {
        checks::warnings(spec, &[Field::Master, Field::TestData])
    }

    fn objects(&self, request: &Request<'_>) -> Result<Vec<Object>, FieldError> {
        let files = Files::new(request, "config", "testdata.protoset");
        let args = ["--config=/data/config", "--output=/results.html", "--format=html"];
        let pod = files.pod("ghz", &self.0, parts::words(&args));
        let (labels, pods) = ([("name", JOB)], request.spec.distributed_pods);
        let job = parts::job(parts::metadata(JOB, &labels), pods, &labels, pod);
        Ok(files.config_maps().chain([job.into()]).collect())
    }
}
