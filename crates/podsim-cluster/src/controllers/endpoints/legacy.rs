//! The Endpoints object of a Service, which older controllers read.

use podsim_apiserver::ResourceId;
use serde_json::{Value, json};

use super::backend::{Groups, Service};
use crate::{
    controllers::edit_list,
    frame::{Client, Key, Worked},
};

/// Addresses past this many are left out.
const CAPACITY: usize = 1000;

pub(super) async fn sync(cx: &Client, service: &Service, groups: &Groups<'_>) -> Worked {
    let key = Key::of(&service.object);
    let mut labels = service.labels();
    labels
        .insert("endpoints.kubernetes.io/managed-by".to_owned(), "endpoint-controller".to_owned());
    let fill = |endpoints: &mut Value| {
        endpoints["metadata"]["labels"] = json!(labels);
        edit_list(endpoints, "subsets", |all| *all = subsets(service, groups));
    };
    match cx.get(&ResourceId::ENDPOINTS, &key) {
        Some(object) => cx.edit(&object, fill).await,
        None => {
            let mut endpoints = json!({"metadata": {"name": key.name}});
            fill(&mut endpoints);
            cx.writer.create(&ResourceId::ENDPOINTS, &key.namespace, endpoints).await.map(drop)
        }
    }
}

fn subsets(service: &Service, groups: &Groups<'_>) -> Vec<Value> {
    let publishes_all = service.publishes_not_ready();
    let (mut subsets, mut room) = (Vec::new(), CAPACITY);
    // A pod that has none of the Service's ports is not listed, unless the Service has none either.
    for (ports, pods) in
        groups.iter().filter(|(ports, _)| !ports.is_empty() || service.is_portless())
    {
        let mut subset = json!({});
        for (name, pod) in
            pods.iter().filter(|(_, pod)| publishes_all || !pod.is_terminating).take(room)
        {
            let mut address = service.target(name, pod);
            address["ip"] = json!(pod.ip);
            let list =
                if publishes_all || pod.is_ready { "addresses" } else { "notReadyAddresses" };
            edit_list(&mut subset, list, |addresses| addresses.push(address));
            room -= 1;
        }
        if subset != json!({}) {
            edit_list(&mut subset, "ports", |all| all.extend(ports.iter().map(|port| json!(port))));
            subsets.push(subset);
        }
    }
    subsets
}
