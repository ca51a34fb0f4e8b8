//! The five backends.

mod checks;
mod fake;
mod ghz;
mod jmeter;
mod k6;
mod locust;
mod parts;
mod standalone;

use std::{collections::BTreeMap, sync::Arc};

use self::{fake::Fake, ghz::Ghz, jmeter::JMeter, k6::K6, locust::Locust};
use crate::{Backend, settings::Variables};

/// Each with its own settings.
#[derive(Clone, Debug)]
pub(crate) struct BuiltIn {
    jmeter: JMeter,
    locust: Locust,
    k6: K6,
    ghz: Ghz,
}

impl BuiltIn {
    pub fn read(variables: &mut Variables) -> Self {
        Self {
            jmeter: JMeter::read(variables),
            locust: Locust::read(variables),
            k6: K6(variables.tool("K6", "grafana/k6")),
            ghz: Ghz(variables.tool("GHZ", "hellofresh/kangal-ghz")),
        }
    }

    pub fn backends(&self, pod_annotations: &BTreeMap<String, String>) -> [Arc<dyn Backend>; 5] {
        let Self { mut jmeter, locust, k6, ghz } = self.clone();
        jmeter.job_annotations.clone_from(pod_annotations);
        [Arc::new(Fake), Arc::new(jmeter), Arc::new(locust), Arc::new(k6), Arc::new(ghz)]
    }
}
