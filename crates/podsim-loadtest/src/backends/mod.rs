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
            k6: K6::read(variables),
            ghz: Ghz::read(variables),
        }
    }

    pub fn backends(&self, pod_annotations: &BTreeMap<String, String>) -> [Arc<dyn Backend>; 5] {
        let Self { jmeter, locust, k6, ghz } = self.clone();
        let jmeter = jmeter.with_job_annotations(pod_annotations.clone());
        [Arc::new(Fake), Arc::new(jmeter), Arc::new(locust), Arc::new(k6), Arc::new(ghz)]
    }
}
