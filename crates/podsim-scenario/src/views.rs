//! The classifier's answers, as the views `startup`, `health` and `diagnosis`.

use podsim_classify::{Context, Diagnosis, Health, Startup};
use serde_json::json;

use crate::View;

pub(crate) const CLASSIFIER: [(&str, View); 3] = [
    ("startup", |facts| json!(Startup::of_pod(facts.pod))),
    ("health", |facts| json!(Health::of(facts.pod))),
    ("diagnosis", |facts| {
        let context = Context::at(facts.now).node(facts.node).events(facts.events);
        json!(Diagnosis::of(facts.pod, &context))
    }),
];
