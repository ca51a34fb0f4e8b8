//! What the server serves.

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, OnceLock},
};

use serde_json::Value;

use crate::{Object, json::Json, schema::Schema, strategy::Strategy};

/// A group and a plural, such as `deployments.apps`: the name of one collection in all its versions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ResourceId {
    plural: Cow<'static, str>,
    group: Cow<'static, str>,
}

macro_rules! well_known {
    ($($name:ident = $group:literal $plural:literal;)*) => {
        impl ResourceId {
            $(
                #[doc = concat!("`", $plural, "`.")]
                pub const $name: Self = Self { group: Cow::Borrowed($group), plural: Cow::Borrowed($plural) };
            )*
        }
    };
}

well_known! {
    PODS = "" "pods";
    NODES = "" "nodes";
    NAMESPACES = "" "namespaces";
    EVENTS = "" "events";
    CONFIG_MAPS = "" "configmaps";
    SECRETS = "" "secrets";
    SERVICES = "" "services";
    ENDPOINTS = "" "endpoints";
    SERVICE_ACCOUNTS = "" "serviceaccounts";
    PERSISTENT_VOLUMES = "" "persistentvolumes";
    PERSISTENT_VOLUME_CLAIMS = "" "persistentvolumeclaims";
    DEPLOYMENTS = "apps" "deployments";
    REPLICA_SETS = "apps" "replicasets";
    STATEFUL_SETS = "apps" "statefulsets";
    DAEMON_SETS = "apps" "daemonsets";
    CONTROLLER_REVISIONS = "apps" "controllerrevisions";
    JOBS = "batch" "jobs";
    CRON_JOBS = "batch" "cronjobs";
    POD_DISRUPTION_BUDGETS = "policy" "poddisruptionbudgets";
    LEASES = "coordination.k8s.io" "leases";
    PRIORITY_CLASSES = "scheduling.k8s.io" "priorityclasses";
    ENDPOINT_SLICES = "discovery.k8s.io" "endpointslices";
    STORAGE_CLASSES = "storage.k8s.io" "storageclasses";
    ROLES = "rbac.authorization.k8s.io" "roles";
    ROLE_BINDINGS = "rbac.authorization.k8s.io" "rolebindings";
    CLUSTER_ROLES = "rbac.authorization.k8s.io" "clusterroles";
    CLUSTER_ROLE_BINDINGS = "rbac.authorization.k8s.io" "clusterrolebindings";
    CUSTOM_RESOURCE_DEFINITIONS = "apiextensions.k8s.io" "customresourcedefinitions";
}

impl ResourceId {
    /// The core group is the empty string.
    pub fn new(group: &str, plural: &str) -> Self {
        Self { group: group.to_owned().into(), plural: plural.to_owned().into() }
    }

    /// The API group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// The name in URLs.
    pub fn plural(&self) -> &str {
        &self.plural
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(&self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}

/// A path below an object's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named as in Kubernetes")]
pub enum Subresource {
    Status,
    Scale,
    Binding,
    Eviction,
    Log,
    Exec,
    EphemeralContainers,
    Resize,
    Finalize,
}

impl Subresource {
    /// The name in URLs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Scale => "scale",
            Self::Binding => "binding",
            Self::Eviction => "eviction",
            Self::Log => "log",
            Self::Exec => "exec",
            Self::EphemeralContainers => "ephemeralcontainers",
            Self::Resize => "resize",
            Self::Finalize => "finalize",
        }
    }
}

/// One version of one collection, as discovery lists it.
pub struct Resource {
    /// Its group and plural.
    pub id: ResourceId,
    /// The collection that holds its objects; `id`, except for the second Event API.
    pub stored_as: ResourceId,
    /// Such as `v1`.
    pub version: String,
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Such as `DeploymentList`.
    pub list_kind: String,
    /// Such as `deployment`.
    pub singular: String,
    /// Such as `deploy`.
    pub short_names: Vec<String>,
    /// Such as `all`.
    pub categories: Vec<String>,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// The paths below each object.
    pub subresources: Vec<Subresource>,
    /// Whether a CustomResourceDefinition declares it.
    pub is_custom: bool,
    /// The warning that every request for this version gets.
    pub(crate) deprecation: Option<String>,
    pub(crate) strategy: Arc<dyn Strategy>,
    pub(crate) schema: OnceLock<Schema>,
}

impl Resource {
    /// A namespaced resource with no other names and no subresources.
    pub(crate) fn new(
        id: ResourceId,
        version: &str,
        kind: &str,
        strategy: impl Strategy + 'static,
    ) -> Self {
        Self {
            api_version: if id.group().is_empty() {
                version.to_owned()
            } else {
                format!("{}/{version}", id.group())
            },
            stored_as: id.clone(),
            id,
            version: version.to_owned(),
            kind: kind.to_owned(),
            list_kind: format!("{kind}List"),
            singular: kind.to_lowercase(),
            short_names: Vec::new(),
            categories: Vec::new(),
            namespaced: true,
            subresources: Vec::new(),
            is_custom: false,
            deprecation: None,
            strategy: Arc::new(strategy),
            schema: OnceLock::new(),
        }
    }

    /// Whether it has this subresource.
    pub fn has(&self, subresource: Subresource) -> bool {
        self.subresources.contains(&subresource)
    }

    /// Whether kubectl takes `word` for this resource: `pod`, `po`, `widgets.example.com`.
    pub fn answers_to(&self, word: &str) -> bool {
        let short_names = self.short_names.iter().map(String::as_str);
        let names = [self.id.plural(), &self.singular, &self.kind].into_iter().chain(short_names);
        podsim_kube::names::refers_to_kind(word, names, self.id.group(), &self.version)
    }

    /// A stored object, as this version shows it.
    pub(crate) fn value_of(&self, stored: &Object) -> Value {
        self.converted(stored, stored.value())
    }

    /// The same, without its managed fields.
    pub(crate) fn fields_of(&self, stored: &Object) -> Value {
        let mut object: Value = stored.decode().unwrap_or_default();
        object.get_mut("metadata").map(|metadata| metadata.remove("managedFields"));
        self.converted(stored, object)
    }

    fn converted(&self, stored: &Object, mut object: Value) -> Value {
        if self.strategy.needs_conversion(stored) {
            object.set("apiVersion", self.api_version.as_str());
            self.strategy.convert_from_stored(&mut object);
        }
        object
    }

    /// Like [`Self::value_of`], sharing the stored bytes where it can.
    pub(crate) fn serve(&self, stored: &Arc<Object>) -> Arc<Object> {
        if self.strategy.needs_conversion(stored) {
            Arc::new(Object::new(self.id.clone(), &self.value_of(stored)))
        } else {
            stored.clone()
        }
    }

    /// Built-in schemas load on first use, so that a server starts without reading any.
    pub(crate) fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| {
            Schema::builtin(self.id.group(), &self.version, &self.kind).unwrap_or_else(|| {
                Schema::custom(&serde_json::json!({"x-kubernetes-preserve-unknown-fields": true}))
            })
        })
    }
}

/// Sorts versions as Kubernetes prefers them: `v2`, `v1`, `v1beta2`, `v1beta1`, `v1alpha1`, then any others by name.
pub(crate) fn version_rank(version: &str) -> impl Ord + use<> {
    let rank = || {
        let numbers = version.strip_prefix('v')?;
        let (stability, (major, minor)) =
            match (numbers.split_once("beta"), numbers.split_once("alpha")) {
                (Some(numbers), _) => (2, numbers),
                (_, Some(numbers)) => (1, numbers),
                _ => (3, (numbers, "0")),
            };
        Some((stability, major.parse::<u32>().ok()?, minor.parse::<u32>().ok()?))
    };
    (std::cmp::Reverse(rank()), version.to_owned())
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.api_version, self.kind)
    }
}
