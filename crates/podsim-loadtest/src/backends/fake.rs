//! A Job that sleeps, for trying a cluster out.

use k8s_openapi::api::core::v1::Container;

use super::{
    checks::{self, Field},
    parts::{self, MASTER},
};
use crate::{Backend, FieldError, Image, Object, Request, Spec};

const NAME: &str = "loadtest-master";

pub(super) struct Fake;

impl Backend for Fake {
    fn type_(&self) -> &str {
        "Fake"
    }

    fn transform(&self, spec: &Spec) -> Result<Spec, FieldError> {
        let master_config = Image::new("alpine", "3.12.0");
        Ok(Spec { master_config, worker_config: Image::default(), ..spec.clone() })
    }

    fn warnings(&self, spec: &Spec) -> Vec<String> {
        checks::warnings(spec, &[Field::Master])
    }

    fn takes_pod_settings(&self) -> bool {
        false
    }

    fn objects(&self, request: &Request<'_>) -> Result<Vec<Object>, FieldError> {
        // A test that is applied directly keeps the image that it names.
        let image = request.test.spec.master_config.or(&request.spec.master_config);
        let container = parts::always_pulled(Container {
            name: NAME.to_owned(),
            image: Some(image.to_string()),
            command: Some(parts::words(&["/bin/sh", "-c", "--"])),
            args: Some(parts::words(&["sleep 10"])),
            ..Container::default()
        });
        let pod = parts::pod(container, Vec::new());
        Ok(vec![parts::job(parts::metadata(NAME, &[MASTER]), 1, &[MASTER], pod).into()])
    }
}
