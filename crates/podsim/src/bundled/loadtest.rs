//! The controller of `podsim-loadtest`.

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use podsim_loadtest::{FieldError, LoadTestController, Registry, Settings};
use podsim_scenario::{ControllerKind, Wiring};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) struct LoadTests;

type Setter = fn(Settings, &str) -> Result<Settings, FieldError>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    env: BTreeMap<String, Value>,
    namespace_annotations: Vec<String>,
    pod_annotations: Vec<String>,
    node_selectors: Vec<String>,
    tolerations: Vec<String>,
}

impl Written {
    fn settings(self) -> Result<Settings, FieldError> {
        // YAML makes numbers of `0` and `2`.
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let settings = Settings::from_variables(self.env.into_iter().map(|(k, v)| (k, text(v))))?;
        let add = |settings, texts: &[String], add: Setter| {
            texts.iter().try_fold(settings, |settings, text| add(settings, text))
        };
        let settings = add(settings, &self.namespace_annotations, Settings::namespace_annotation)?;
        let settings = add(settings, &self.pod_annotations, Settings::pod_annotation)?;
        let settings = add(settings, &self.node_selectors, Settings::node_selector)?;
        add(settings, &self.tolerations, Settings::toleration)
    }
}

fn read(settings: &Value) -> Result<Settings, String> {
    // serde would take a list for the struct's fields in order.
    if settings.is_array() {
        return Err("expected a mapping of settings, found a list".to_owned());
    }
    let written = Option::<Written>::deserialize(settings).map_err(|error| error.to_string())?;
    written.unwrap_or_default().settings().map_err(|error| error.to_string())
}

impl ControllerKind for LoadTests {
    fn check(&self, settings: &Value) -> Result<(), String> {
        read(settings).map(drop)
    }

    fn schema(&self) -> Value {
        let texts = json!({"type": "array", "items": {"type": "string"}});
        json!({
            "type": ["object", "null"],
            "additionalProperties": false,
            "properties": {
                "env": {"type": "object"},
                "namespaceAnnotations": texts,
                "podAnnotations": texts,
                "nodeSelectors": texts,
                "tolerations": texts,
            },
        })
    }

    fn run(&self, settings: &Value, wiring: Wiring) -> BoxFuture<'static, Result<(), String>> {
        let settings = read(settings);
        Box::pin(async move {
            let controller = LoadTestController::new(wiring.client, Registry::new(settings?));
            controller.clock(move || wiring.clock.now()).run().await;
            Ok(())
        })
    }
}
