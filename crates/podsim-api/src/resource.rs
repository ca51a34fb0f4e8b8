//! The collections that a server has, and what can be done with them.

use std::{borrow::Cow, fmt};

use serde_json::Value;

use crate::json::Json;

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
    Approval,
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
            Self::Approval => "approval",
        }
    }
}

/// One version of one collection, as discovery lists it.
#[derive(Clone, Debug, PartialEq)]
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
    /// Whether one request can delete many of its objects.
    pub deletes_collections: bool,
}

impl Resource {
    /// A namespaced, built-in resource with no other names and no subresources.
    pub fn new(id: ResourceId, version: &str, kind: &str) -> Self {
        Self {
            api_version: match id.group() {
                "" => version.to_owned(),
                group => format!("{group}/{version}"),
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
            deletes_collections: true,
        }
    }

    /// One of the `versions` in the `spec` of a CustomResourceDefinition, under these `names`.
    pub fn declared(spec: &Value, names: &Value, version: &Value) -> Self {
        let texts = |list: &Value| list.items().iter().map(|it| it.text().to_owned()).collect();
        let id = ResourceId::new(spec["group"].text(), spec["names"]["plural"].text());
        let plain = Self::new(id, version["name"].text(), names["kind"].text());
        let is_declared = |below: &Subresource| version["subresources"].get(below.name()).is_some();
        Self {
            list_kind: names["listKind"].as_str().unwrap_or(&plain.list_kind).to_owned(),
            singular: names["singular"].as_str().unwrap_or(&plain.singular).to_owned(),
            short_names: texts(&names["shortNames"]),
            categories: texts(&names["categories"]),
            namespaced: spec["scope"] != "Cluster",
            subresources: [Subresource::Status, Subresource::Scale]
                .into_iter()
                .filter(is_declared)
                .collect(),
            is_custom: true,
            ..plain
        }
    }

    /// Whether the resource has this subresource.
    pub fn has(&self, subresource: Subresource) -> bool {
        self.subresources.contains(&subresource)
    }

    /// Every name that kubectl takes for the resource, without its group.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let short_names = self.short_names.iter().map(String::as_str);
        [self.singular.as_str()]
            .into_iter()
            .chain(short_names)
            .chain([self.id.plural(), &self.kind])
    }

    /// Whether kubectl takes `word` for this resource: `pod`, `po`, `widgets.example.com`.
    pub fn answers_to(&self, word: &str) -> bool {
        podsim_kube::names::refers_to_kind(word, self.names(), self.id.group(), &self.version)
    }

    /// Whether a custom kind takes those of its names that both answer to. Stored scenarios use
    /// them for kinds of their own, such as Cluster API's IPAddress.
    pub fn yields_its_names(&self) -> bool {
        !self.is_custom
            && matches!(
                (self.id.group(), self.id.plural()),
                ("apiregistration.k8s.io", "apiservices")
                    | ("certificates.k8s.io", "certificatesigningrequests")
                    | (
                        "flowcontrol.apiserver.k8s.io",
                        "flowschemas" | "prioritylevelconfigurations"
                    )
                    | ("networking.k8s.io", "ipaddresses" | "servicecidrs")
                    | ("resource.k8s.io", "deviceclasses" | "resourceslices")
                    | ("resource.k8s.io", "resourceclaims" | "resourceclaimtemplates")
            )
    }

    /// The verbs that the resource, or one of its subresources, answers to, in discovery's order.
    pub fn verbs(&self, subresource: Option<Subresource>) -> &'static [Verb] {
        use Verb::{Create, Delete, DeleteCollection, Get, List, Patch, Update, Watch};
        match subresource {
            None if self.is_custom => {
                &[Delete, DeleteCollection, Get, List, Patch, Create, Update, Watch]
            }
            None if self.deletes_collections => {
                &[Create, Delete, DeleteCollection, Get, List, Patch, Update, Watch]
            }
            None => &[Create, Delete, Get, List, Patch, Update, Watch],
            Some(Subresource::Binding | Subresource::Eviction) => &[Create],
            Some(Subresource::Log) => &[Get],
            Some(Subresource::Exec) => &[Create, Get],
            Some(Subresource::Finalize) => &[Update],
            Some(_) => &[Get, Patch, Update],
        }
    }

    /// The name by which discovery and RBAC know an endpoint, such as `pods/log`.
    pub fn name_at(&self, subresource: Option<Subresource>) -> String {
        let plural = self.id.plural();
        subresource.map_or_else(|| plural.to_owned(), |below| format!("{plural}/{}", below.name()))
    }

    /// The path of a collection, an object or what is below it. Each part is escaped already, or
    /// empty and left out.
    pub fn path(&self, namespace: &str, name: &str, below: &str) -> String {
        let root = if self.id.group().is_empty() { "api" } else { "apis" };
        let namespace = if self.namespaced { namespace } else { "" };
        let scope = if namespace.is_empty() { "" } else { "namespaces" };
        let segments = [root, &self.api_version, scope, namespace, self.id.plural(), name, below];
        segments.into_iter().filter(|it| !it.is_empty()).flat_map(|it| ["/", it]).collect()
    }

    /// The `apiVersion` and `kind` of what an endpoint reads and writes.
    pub fn type_at(&self, subresource: Option<Subresource>) -> (&str, &str) {
        match subresource {
            Some(Subresource::Scale) => ("autoscaling/v1", "Scale"),
            Some(Subresource::Binding) => ("v1", "Binding"),
            Some(Subresource::Eviction) => ("policy/v1", "Eviction"),
            Some(Subresource::Exec) => ("v1", "PodExecOptions"),
            _ => (&self.api_version, &self.kind),
        }
    }
}

/// What a request does, in RBAC's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each is named as in Kubernetes")]
pub enum Verb {
    Create,
    Delete,
    DeleteCollection,
    Get,
    List,
    Patch,
    Update,
    Watch,
}

impl Verb {
    /// The name in RBAC rules.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Delete => "delete",
            Self::DeleteCollection => "deletecollection",
            Self::Get => "get",
            Self::List => "list",
            Self::Patch => "patch",
            Self::Update => "update",
            Self::Watch => "watch",
        }
    }
}
