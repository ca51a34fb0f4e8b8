//! The watches, as one stream.

use std::fmt::Debug;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{ConfigMap, Event, Node, Pod},
};
use kube::{
    Api, Client, Resource,
    runtime::{WatchStreamExt, watcher},
};
use serde::de::DeserializeOwned;

use super::requests::Requests;
use crate::settings::Config;

pub(super) type Sighting<K> = Box<watcher::Result<watcher::Event<K>>>;

pub(super) enum Change {
    Pod(Sighting<Pod>),
    Outbox(Sighting<ConfigMap>),
    PodEvent(Sighting<Event>),
    Node(Sighting<Node>),
    NodeEvent(Sighting<Event>),
}

pub(super) fn changes(requests: &Requests) -> BoxStream<'static, Vec<Change>> {
    let (client, config) = (&requests.client, &requests.config);
    let all = watcher::Config::default;
    let about = |kind: &str| all().fields(&format!("involvedObject.kind={kind}"));
    let filed = match &config.namespace {
        Some(namespace) => format!("{}={namespace}", requests.outbox_label()),
        None => requests.outbox_label(),
    };
    let mut watches = vec![
        watch(in_scope(client, config), all().labels(config.selector()), Change::Pod),
        watch(in_scope(client, config), about("Pod"), Change::PodEvent),
        watch(requests.outbox.clone(), all().labels(&filed), Change::Outbox),
    ];
    if config.debug.enabled {
        watches.push(watch(Api::all(client.clone()), all(), Change::Node));
        watches.push(watch(Api::all(client.clone()), about("Node"), Change::NodeEvent));
    }
    stream::select_all(watches).ready_chunks(256).boxed()
}

pub(super) fn in_scope<K>(client: &Client, config: &Config) -> Api<K>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
{
    match &config.namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    }
}

fn watch<K>(
    api: Api<K>,
    config: watcher::Config,
    wrap: fn(Sighting<K>) -> Change,
) -> BoxStream<'static, Change>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let slim = |object: &mut K| object.meta_mut().managed_fields = None;
    let sightings = watcher(api, config).modify(slim).default_backoff().map(move |sighting| {
        if let Err(error) = &sighting {
            tracing::warn!(%error, kind = %K::kind(&()), "a watch failed");
        }
        wrap(Box::new(sighting))
    });
    sightings.boxed()
}
