//! A server and a cluster for tests, which run under `#[tokio::test(start_paused = true)]`.
//!
//! Names refer to the namespace `default`. Every write is followed at once by all the reactions to it.

use std::time::Duration;

use podsim_apiserver::{ApiServer, Config, DeleteOptions, Patch, ResourceId, Subresource, Writer};
use podsim_kube::Clock;
use serde_json::Value;

use crate::{BuiltIn, Cluster, ClusterConfig};

pub(crate) struct Harness {
    pub server: ApiServer,
    pub cluster: Cluster,
    pub clock: Clock,
    pub writer: Writer,
}

impl Harness {
    pub fn start(config: ClusterConfig) -> Self {
        let clock = Clock::starting_at("2025-01-01T00:00:00Z".parse().unwrap());
        let server = ApiServer::new(Config {
            clock: clock.clone(),
            seed: config.seed,
            bare: false,
            version: Default::default(),
        });
        let writer = server.writer("test");
        // Pods need it, whether or not its controller runs.
        let account = serde_json::json!({"metadata": {"name": "default"}});
        writer.create(&ResourceId::SERVICE_ACCOUNTS, "default", account).poll_once().unwrap();
        Self { cluster: Cluster::start(server.clone(), config), server, clock, writer }
    }

    /// A cluster in which nothing else runs.
    pub fn only(parts: &[BuiltIn]) -> Self {
        let disabled = BuiltIn::ALL.iter().filter(|part| !parts.contains(part)).copied().collect();
        Self::start(ClusterConfig { disabled, ..ClusterConfig::default() })
    }

    /// Creates an object of the `kind` that it names.
    pub fn create(&self, object: Value) -> Value {
        let resources = self.server.kinds();
        let resource = resources.iter().find(|resource| object["kind"] == resource.kind).unwrap();
        let default = self.namespace(&resource.id);
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(default).to_owned();
        let created = self.writer.create(&resource.id, &namespace, object).poll_once().unwrap();
        self.cluster.flush();
        created.value()
    }

    /// Applies a merge patch.
    pub fn patch(&self, resource: &ResourceId, name: &str, patch: Value) {
        self.merge(resource, name, None, patch);
    }

    /// Merges `status` into the object's status.
    pub fn patch_status(&self, resource: &ResourceId, name: &str, status: Value) {
        self.merge(
            resource,
            name,
            Some(Subresource::Status),
            serde_json::json!({"status": status}),
        );
    }

    fn merge(&self, resource: &ResourceId, name: &str, through: Option<Subresource>, patch: Value) {
        self.writer
            .patch(resource, self.namespace(resource), name, through, Patch::Merge(patch))
            .poll_once()
            .unwrap();
        self.cluster.flush();
    }

    pub fn delete(&self, resource: &ResourceId, name: &str) {
        self.writer
            .delete(resource, self.namespace(resource), name, &DeleteOptions::default())
            .poll_once()
            .unwrap();
        self.cluster.flush();
    }

    /// The object, or null.
    pub fn get(&self, resource: &ResourceId, name: &str) -> Value {
        self.server
            .get(resource, self.namespace(resource), name)
            .map_or(Value::Null, |object| object.value())
    }

    /// The objects of all namespaces, by name.
    pub fn list(&self, resource: &ResourceId) -> Vec<Value> {
        self.server.list(resource, None).iter().map(|object| object.value()).collect()
    }

    /// What each listed object has at a JSON pointer, or null.
    pub fn column(&self, resource: &ResourceId, pointer: &str) -> Vec<Value> {
        self.list(resource)
            .iter()
            .map(|object| object.pointer(pointer).cloned().unwrap_or_default())
            .collect()
    }

    /// The reasons of the Events about the objects of this name, oldest first.
    pub fn reasons(&self, name: &str) -> Vec<String> {
        let events = self.list(&ResourceId::EVENTS);
        let about = events.iter().filter(|event| event["involvedObject"]["name"] == name);
        about.map(|event| event["reason"].as_str().unwrap().to_owned()).collect()
    }

    /// Lets time pass, and checks that the cluster has not halted.
    pub async fn pass(&self, seconds: u64) {
        self.clock.sleep(Duration::from_secs(seconds)).await;
        self.cluster.flush();
        assert_eq!(self.cluster.overrun(), None);
    }

    fn namespace(&self, id: &ResourceId) -> &'static str {
        let resources = self.server.kinds();
        if resources.iter().any(|resource| resource.id == *id && resource.namespaced) {
            "default"
        } else {
            ""
        }
    }
}
