//! The pool controller of `podsim-recycle`.

use std::time::Duration;

use futures::future::BoxFuture;
use podsim_kube::duration;
use podsim_recycle::PoolController;
use podsim_scenario::{ControllerKind, Wiring};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) struct Recycle;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    ready_deadline: Option<String>,
}

fn ready_deadline(settings: &Value) -> Result<Option<Duration>, String> {
    let settings = Option::<Settings>::deserialize(settings).map_err(|error| error.to_string())?;
    let text = settings.and_then(|settings| settings.ready_deadline);
    let parsed = text.map(|text| duration::parse(&text)).transpose();
    parsed.map_err(|error| format!("readyDeadline: {error}"))
}

impl ControllerKind for Recycle {
    fn check(&self, settings: &Value) -> Result<(), String> {
        ready_deadline(settings).map(drop)
    }

    fn schema(&self) -> Value {
        json!({
            "type": ["object", "null"],
            "additionalProperties": false,
            "properties": {"readyDeadline": {"type": ["string", "null"]}},
        })
    }

    fn run(&self, settings: &Value, wiring: Wiring) -> BoxFuture<'static, Result<(), String>> {
        let ready_deadline = ready_deadline(settings);
        Box::pin(async move {
            let mut controller =
                PoolController::new(wiring.client).clock(move || wiring.clock.now());
            if let Some(deadline) = ready_deadline? {
                controller = controller.ready_deadline(deadline);
            }
            controller.run().await;
            Ok(())
        })
    }
}
