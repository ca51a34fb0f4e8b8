//! Deals a Service's pods out to EndpointSlices. A pod stays in the slice that it is in.

use std::sync::Arc;

use podsim_apiserver::{Object, ResourceId};
use serde::Deserialize;
use serde_json::{Value, json};

use super::backend::{Backend, Groups, Port, Service};
use crate::{
    controllers::controller_reference,
    frame::{Client, Context, Worked},
};

pub(super) const SERVICE_NAME: &str = "kubernetes.io/service-name";
pub(super) const MANAGED_BY: (&str, &str) =
    ("endpointslice.kubernetes.io/managed-by", "endpointslice-controller.k8s.io");
/// `--max-endpoints-per-slice`.
pub(super) const SLICE_SIZE: usize = 100;

#[derive(Default, Deserialize, PartialEq)]
struct Content {
    ports: Option<Vec<Port>>,
    endpoints: Option<Vec<Value>>,
}

struct Slice<'a> {
    ports: Vec<Port>,
    pods: Vec<(&'a str, &'a Backend)>,
}

pub(super) async fn sync(
    cx: &Client,
    service: &Service,
    groups: Groups<'_>,
    existing: Vec<Arc<Object>>,
) -> Worked {
    let is_own = |slice: &Arc<Object>| {
        slice.meta.controller().is_some_and(|it| it.uid == service.object.meta.uid)
    };
    let (own, foreign): (Vec<_>, Vec<_>) = existing.into_iter().partition(is_own);
    let contents: Vec<Content> =
        own.iter().map(|slice| slice.decode().unwrap_or_default()).collect();
    let slices = deal(groups, &contents);
    let mut labels = service.labels();
    labels.insert(SERVICE_NAME.to_owned(), service.object.meta.name.clone());
    labels.insert(MANAGED_BY.0.to_owned(), MANAGED_BY.1.to_owned());

    for (index, slice) in slices.into_iter().enumerate() {
        let (object, content) = (own.get(index), slice.map(|slice| content(cx, service, slice)));
        let fill = |slice: &mut Value, content: &Content| {
            slice["metadata"]["labels"] = json!(labels);
            (slice["ports"], slice["endpoints"]) = (json!(content.ports), json!(content.endpoints));
        };
        match (object, content) {
            (Some(object), None) => cx.delete(object, None).await?,
            (Some(object), Some(content)) => {
                if contents.get(index) != Some(&content) || object.meta.labels != labels {
                    cx.edit(object, |slice| fill(slice, &content)).await?;
                }
            }
            // The garbage collector may be deleting them.
            (None, Some(_)) if service.object.meta.is_terminating() => {}
            (None, Some(content)) => {
                let meta = &service.object.meta;
                let mut slice = json!({"addressType": "IPv4", "metadata": {
                    "generateName": format!("{}-", meta.name),
                    "ownerReferences": [controller_reference(&service.object)],
                }});
                fill(&mut slice, &content);
                cx.writer.create(&ResourceId::ENDPOINT_SLICES, &meta.namespace, slice).await?;
            }
            (None, None) => {}
        }
    }
    for slice in foreign {
        cx.delete(&slice, None).await?;
    }
    Ok(())
}

/// What each existing slice should hold, if it is still needed, followed by any new ones.
fn deal<'a>(mut groups: Groups<'a>, existing: &[Content]) -> Vec<Option<Slice<'a>>> {
    let mut slices: Vec<_> = (existing.iter())
        .map(|Content { ports, endpoints }| {
            let ports = ports.clone().unwrap_or_default();
            let group = groups.get_mut(&ports)?;
            let names =
                endpoints.iter().flatten().filter_map(|it| it["targetRef"]["name"].as_str());
            let pods: Vec<_> = names.filter_map(|name| group.remove_entry(name)).collect();
            (!pods.is_empty()).then_some(Slice { ports, pods })
        })
        .collect();
    for (ports, group) in groups {
        let mut rest = group.into_iter();
        for slice in slices.iter_mut().flatten().filter(|slice| slice.ports == ports) {
            slice.pods.extend(rest.by_ref().take(SLICE_SIZE.saturating_sub(slice.pods.len())));
        }
        while rest.len() > 0 {
            let slice =
                Slice { ports: ports.clone(), pods: rest.by_ref().take(SLICE_SIZE).collect() };
            place(&mut slices, slice);
        }
    }
    if slices.iter().all(Option::is_none) {
        // An empty slice tells a Service without pods from one that has not been looked at.
        place(&mut slices, Slice { ports: Vec::new(), pods: Vec::new() });
    }
    slices
}

/// Uses an object that would be deleted, rather than make a new one.
fn place<'a>(slices: &mut Vec<Option<Slice<'a>>>, slice: Slice<'a>) {
    match slices.iter_mut().find(|slot| slot.is_none()) {
        Some(slot) => *slot = Some(slice),
        None => slices.push(Some(slice)),
    }
}

fn content(cx: &Context, service: &Service, Slice { ports, pods }: Slice<'_>) -> Content {
    let endpoint = |(name, pod): (&str, &Backend)| {
        let mut endpoint = service.target(name, pod);
        endpoint["addresses"] = json!([pod.ip]);
        endpoint["conditions"] = json!({
            "ready": service.publishes_not_ready() || (pod.is_ready && !pod.is_terminating),
            "serving": pod.is_ready,
            "terminating": pod.is_terminating,
        });
        let node = pod.node.as_ref().and_then(|node| cx.server.get(&ResourceId::NODES, "", node));
        if let Some(zone) =
            node.as_ref().and_then(|node| node.meta.labels.get("topology.kubernetes.io/zone"))
        {
            endpoint["zone"] = zone.as_str().into();
        }
        endpoint
    };
    Content {
        ports: (!ports.is_empty()).then_some(ports),
        endpoints: (!pods.is_empty()).then(|| pods.into_iter().map(endpoint).collect()),
    }
}
