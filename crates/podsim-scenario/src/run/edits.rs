//! The steps that work out a patch from what is there: `setImage` and `undo`.

use podsim_apiserver::{Object, ResourceId, json::Json};
use serde_json::{Value, json};

use super::{Address, Refusal, Runner};
use crate::PatchType;
use podsim_kube::alternatives;

/// Where the kinds that run containers keep their pod's spec.
const POD_SPECS: [&str; 3] =
    ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];

impl Runner<'_> {
    pub(super) async fn set_image(
        &self,
        address: &Address,
        container: Option<&str>,
        image: &str,
    ) -> Result<(), Refusal> {
        let object = self.api.get(address).await?;
        let listed = |spec: &str, list: &str| -> Vec<(String, &str)> {
            let containers = object.pointer(&format!("{spec}/{list}")).map_or(&[][..], Json::items);
            let names = containers.iter().map(|container| container["name"].text());
            names
                .enumerate()
                .map(|(index, name)| (format!("{spec}/{list}/{index}/image"), name))
                .collect()
        };
        let spec = POD_SPECS.into_iter().find(|spec| !listed(spec, "containers").is_empty());
        let spec = spec.ok_or_else(|| Refusal::new(format!("{address} has no containers")))?;
        let mut containers = listed(spec, "containers");
        if container.is_some() {
            containers.extend(listed(spec, "initContainers"));
        }
        let names: Vec<_> = containers.iter().map(|(_, name)| *name).collect();
        match container {
            None if names.len() > 1 => {
                return Err(Refusal::new(format!("{address} has several containers"))
                    .help(format!("add `container`: one of {}", names.join(", "))));
            }
            Some(name) if name != "*" && !names.contains(&name) => {
                return Err(Refusal::new(format!("{address} has no container `{name}`"))
                    .help(alternatives(name, names)));
            }
            _ => containers.retain(|(_, name)| {
                container.is_none_or(|wanted| wanted == "*" || wanted == *name)
            }),
        }
        let patch = containers
            .iter()
            .map(|(path, _)| json!({"op": "add", "path": path, "value": image}))
            .collect();
        self.api.patch(address, None, "kubectl-set", (PatchType::Json, &patch)).await
    }

    pub(super) async fn undo(
        &self,
        workload: &Address,
        to_revision: Option<u64>,
    ) -> Result<(), Refusal> {
        let live = self.api.get(workload).await?;
        if live["spec"]["paused"] == true {
            return Err(Refusal::new(format!("{workload} is paused; resume it first")));
        }
        let is_deployment = workload.kind.id == ResourceId::DEPLOYMENTS;
        let history =
            if is_deployment { ResourceId::REPLICA_SETS } else { ResourceId::CONTROLLER_REVISIONS };
        let is_its = |object: &Object| {
            object.meta.controller().is_some_and(|owner| live["metadata"]["uid"] == owner.uid)
        };
        let owned = self
            .objects
            .list(&history, Some(&workload.namespace))
            .into_iter()
            .filter(|object| is_its(object));
        let mut revisions: Vec<_> =
            owned.map(|object| object.value()).map(|record| (revision(&record), record)).collect();
        revisions.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
        let chosen = match to_revision {
            Some(wanted) => revisions.into_iter().find(|(number, _)| *number == wanted),
            None => revisions.into_iter().nth(1),
        };
        let Some((_, mut record)) = chosen else {
            let wanted = to_revision
                .map_or("earlier revision".to_owned(), |number| format!("revision {number}"));
            return Err(Refusal::new(format!("{workload} has no {wanted}")));
        };
        if !is_deployment {
            return self
                .api
                .patch(workload, None, "kubectl", (PatchType::Strategic, &record["data"]))
                .await;
        }
        let labels =
            record.pointer_mut("/spec/template/metadata/labels").and_then(Value::as_object_mut);
        labels.map(|labels| labels.remove("pod-template-hash"));
        let patch = json!([{"op": "replace", "path": "/spec/template", "value": record["spec"]["template"]}]);
        self.api.patch(workload, None, "kubectl", (PatchType::Json, &patch)).await
    }
}

/// The revision that a ControllerRevision or a ReplicaSet records.
fn revision(record: &Value) -> u64 {
    let annotated = || {
        record["metadata"]["annotations"]["deployment.kubernetes.io/revision"]
            .as_str()?
            .parse()
            .ok()
    };
    record["revision"].as_u64().or_else(annotated).unwrap_or(0)
}
