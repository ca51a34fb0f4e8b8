//! The built-in kinds: the table of what is served, and a module for what is special to each.

mod addresses;
mod api_service;
mod apps;
mod autoscaling;
mod batch;
mod budget;
mod certificates;
mod config;
mod devices;
mod endpoints;
mod event;
mod flow_control;
mod lease;
mod namespace;
mod networking;
mod node;
pub(crate) mod pod;
pub(crate) mod printer;
mod priority_class;
mod quota;
mod rbac;
mod service;
mod simple;
mod storage;
mod webhooks;

use std::sync::Arc;

use serde_json::Value;

pub(crate) use self::pod::defaults::addresses as default_pod_addresses;
use crate::{
    Resource, ResourceId, ServedResource,
    Subresource::{self, Scale, Status},
    json::Json,
    strategy::Strategy,
};

/// Every built-in resource but CustomResourceDefinitions, in the order of discovery.
pub(crate) fn all() -> Vec<ServedResource> {
    [core(), workloads(), networking_and_storage(), administration(), devices_and_flow_control()]
        .into_iter()
        .flatten()
        .collect()
}

#[rustfmt::skip]
fn core() -> Vec<ServedResource> {
    use Subresource::{Binding, EphemeralContainers, Eviction, Exec, Finalize, Log, Resize};
    let core = Group("", "v1");
    let deprecation = Some("v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice".to_owned());
    vec![
        core.kind("ConfigMap", "configmaps", config::CONFIG_MAPS).short("cm"),
        ServedResource { deprecation, ..core.kind("Endpoints", "endpoints", endpoints::ENDPOINTS).short("ep") },
        core.kind("Event", "events", event::Events::Core).short("ev"),
        core.kind("LimitRange", "limitranges", quota::LIMIT_RANGES).short("limits"),
        core.kind("Namespace", "namespaces", namespace::Namespaces).short("ns").cluster_wide().with(&[Finalize, Status]).with_other(|it| it.deletes_collections = false),
        core.kind("Node", "nodes", node::NODES).short("no").cluster_wide().with(&[Status]),
        core.kind("PersistentVolumeClaim", "persistentvolumeclaims", storage::CLAIMS).short("pvc").with(&[Status]),
        core.kind("PersistentVolume", "persistentvolumes", storage::VOLUMES).short("pv").cluster_wide().with(&[Status]),
        core.kind("Pod", "pods", pod::Pods).short("po").category("all").with(&[Binding, EphemeralContainers, Eviction, Exec, Log, Resize, Status]),
        core.kind("PodTemplate", "podtemplates", pod::TEMPLATES),
        core.kind("ReplicationController", "replicationcontrollers", apps::REPLICATION_CONTROLLERS).short("rc").category("all").with(&[Scale, Status]),
        core.kind("ResourceQuota", "resourcequotas", quota::RESOURCE_QUOTAS).short("quota").with(&[Status]),
        core.kind("Secret", "secrets", config::SECRETS),
        core.kind("ServiceAccount", "serviceaccounts", rbac::SERVICE_ACCOUNTS).short("sa"),
        core.kind("Service", "services", service::Services).short("svc").category("all").with(&[Status]),
    ]
}

#[rustfmt::skip]
fn workloads() -> Vec<ServedResource> {
    let (apps, batch) = (Group("apps", "v1"), Group("batch", "v1"));
    let events = Group("events.k8s.io", "v1").kind("Event", "events", event::Events::Modern).short("ev");
    vec![
        Group("apiregistration.k8s.io", "v1").kind("APIService", "apiservices", api_service::API_SERVICES).category("api-extensions").cluster_wide().with(&[Status]),
        apps.kind("ControllerRevision", "controllerrevisions", apps::CONTROLLER_REVISIONS),
        apps.kind("DaemonSet", "daemonsets", apps::DAEMON_SETS).short("ds").category("all").with(&[Status]),
        apps.kind("Deployment", "deployments", apps::DEPLOYMENTS).short("deploy").category("all").with(&[Scale, Status]),
        apps.kind("ReplicaSet", "replicasets", apps::REPLICA_SETS).short("rs").category("all").with(&[Scale, Status]),
        apps.kind("StatefulSet", "statefulsets", apps::STATEFUL_SETS).short("sts").category("all").with(&[Scale, Status]),
        events.with_other(|it| it.stored_as = ResourceId::EVENTS),
        Group("autoscaling", "v2").kind("HorizontalPodAutoscaler", "horizontalpodautoscalers", autoscaling::AUTOSCALERS).short("hpa").category("all").with(&[Status]),
        batch.kind("CronJob", "cronjobs", batch::CRON_JOBS).short("cj").category("all").with(&[Status]),
        batch.kind("Job", "jobs", batch::JOBS).category("all").with(&[Status]),
    ]
}

#[rustfmt::skip]
fn networking_and_storage() -> Vec<ServedResource> {
    let networking = Group("networking.k8s.io", "v1");
    let rbac = Group("rbac.authorization.k8s.io", "v1");
    let storage = Group("storage.k8s.io", "v1");
    vec![
        Group("certificates.k8s.io", "v1").kind("CertificateSigningRequest", "certificatesigningrequests", certificates::SigningRequests).short("csr").cluster_wide().with(&[Subresource::Approval, Status]),
        networking.kind("IngressClass", "ingressclasses", networking::INGRESS_CLASSES).cluster_wide(),
        networking.kind("Ingress", "ingresses", networking::INGRESSES).short("ing").with(&[Status]),
        networking.kind("IPAddress", "ipaddresses", addresses::IP_ADDRESSES).short("ip").cluster_wide(),
        networking.kind("NetworkPolicy", "networkpolicies", networking::NETWORK_POLICIES).short("netpol"),
        networking.kind("ServiceCIDR", "servicecidrs", addresses::SERVICE_CIDRS).cluster_wide().with(&[Status]),
        Group("policy", "v1").kind("PodDisruptionBudget", "poddisruptionbudgets", budget::BUDGETS).short("pdb").with(&[Status]),
        rbac.kind("ClusterRoleBinding", "clusterrolebindings", rbac::ROLE_BINDINGS).cluster_wide(),
        rbac.kind("ClusterRole", "clusterroles", rbac::ROLES).cluster_wide(),
        rbac.kind("RoleBinding", "rolebindings", rbac::ROLE_BINDINGS),
        rbac.kind("Role", "roles", rbac::ROLES),
        storage.kind("CSIDriver", "csidrivers", storage::FOR_DRIVERS).cluster_wide(),
        storage.kind("CSINode", "csinodes", storage::FOR_DRIVERS).cluster_wide(),
        storage.kind("CSIStorageCapacity", "csistoragecapacities", simple::Simple::STORED),
        storage.kind("StorageClass", "storageclasses", storage::CLASSES).short("sc").cluster_wide(),
        storage.kind("VolumeAttachment", "volumeattachments", storage::FOR_DRIVERS).cluster_wide().with(&[Status]),
        storage.kind("VolumeAttributesClass", "volumeattributesclasses", storage::FOR_DRIVERS).short("vac").cluster_wide(),
    ]
}

#[rustfmt::skip]
fn administration() -> Vec<ServedResource> {
    let admission = |kind, plural, strategy| {
        Group("admissionregistration.k8s.io", "v1").kind(kind, plural, strategy).category("api-extensions").cluster_wide()
    };
    vec![
        admission("MutatingWebhookConfiguration", "mutatingwebhookconfigurations", webhooks::MUTATING),
        admission("ValidatingAdmissionPolicy", "validatingadmissionpolicies", webhooks::POLICIES).with(&[Status]),
        admission("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", webhooks::POLICIES),
        admission("ValidatingWebhookConfiguration", "validatingwebhookconfigurations", webhooks::VALIDATING),
        Group("scheduling.k8s.io", "v1").kind("PriorityClass", "priorityclasses", priority_class::PRIORITY_CLASSES).short("pc").cluster_wide(),
        Group("coordination.k8s.io", "v1").kind("Lease", "leases", lease::LEASES),
        Group("node.k8s.io", "v1").kind("RuntimeClass", "runtimeclasses", node::RUNTIME_CLASSES).cluster_wide(),
        Group("discovery.k8s.io", "v1").kind("EndpointSlice", "endpointslices", endpoints::SLICES),
    ]
}

#[rustfmt::skip]
fn devices_and_flow_control() -> Vec<ServedResource> {
    let (resource, flow) = (Group("resource.k8s.io", "v1"), Group("flowcontrol.apiserver.k8s.io", "v1"));
    vec![
        resource.kind("DeviceClass", "deviceclasses", devices::CLASSES).cluster_wide(),
        resource.kind("ResourceClaim", "resourceclaims", devices::CLAIMS).with(&[Status]),
        resource.kind("ResourceClaimTemplate", "resourceclaimtemplates", devices::TEMPLATES),
        resource.kind("ResourceSlice", "resourceslices", devices::SLICES).cluster_wide(),
        flow.kind("FlowSchema", "flowschemas", flow_control::SCHEMAS).cluster_wide().with(&[Status]),
        flow.kind("PriorityLevelConfiguration", "prioritylevelconfigurations", flow_control::PRIORITY_LEVELS).cluster_wide().with(&[Status]),
    ]
}

/// A group's name and version.
#[derive(Clone, Copy)]
struct Group(&'static str, &'static str);

impl Group {
    fn kind(self, kind: &str, plural: &str, strategy: impl Strategy + 'static) -> ServedResource {
        ServedResource::new(Resource::new(ResourceId::new(self.0, plural), self.1, kind), strategy)
    }
}

impl ServedResource {
    fn short(self, name: &str) -> Self {
        self.with_other(|it| it.short_names.push(name.to_owned()))
    }

    fn category(self, name: &str) -> Self {
        self.with_other(|it| it.categories.push(name.to_owned()))
    }

    fn cluster_wide(self) -> Self {
        self.with_other(|it| it.namespaced = false)
    }

    fn with(self, subresources: &[Subresource]) -> Self {
        self.with_other(|it| it.subresources = subresources.to_vec())
    }

    fn with_other(mut self, change: impl FnOnce(&mut Resource)) -> Self {
        change(Arc::make_mut(&mut self.resource));
        self
    }
}

/// Appends to the list under `key`, which may be missing.
pub(crate) fn push(parent: &mut Value, key: &str, item: impl Into<Value>) {
    match parent.get_mut(key).and_then(Value::as_array_mut) {
        Some(items) => items.push(item.into()),
        None => parent.set(key, vec![item.into()]),
    }
}

/// Changes the object under `key`, if there is one.
fn if_present(parent: &mut Value, key: &str, change: impl FnOnce(&mut Value)) {
    if let Some(child) = parent.get_mut(key).filter(|child| child.is_object()) {
        change(child);
    }
}

/// Sets `key` if it is missing or the empty string.
fn default_text(parent: &mut Value, key: &str, text: &str) {
    if parent[key].text().is_empty() {
        parent.set(key, text);
    }
}

/// Rounds each amount in the resource list under `key` up to a thousandth.
fn round_resources(parent: &mut Value, key: &str) {
    let amounts = parent.get_mut(key).and_then(Value::as_object_mut);
    for amount in amounts.into_iter().flat_map(|amounts| amounts.values_mut()) {
        if let Ok(quantity) = amount.text().parse::<podsim_kube::Quantity>()
            && quantity != quantity.rounded_to_millis()
        {
            *amount = quantity.rounded_to_millis().to_string().into();
        }
    }
}

/// Whether `status.conditions` has this type with the status `True`.
pub(crate) fn holds(object: &Value, type_: &str) -> bool {
    condition(object, type_).is_some_and(|condition| condition["status"] == "True")
}

fn condition<'a>(object: &'a Value, type_: &str) -> Option<&'a Value> {
    object["status"]["conditions"].items().iter().find(|condition| condition["type"] == type_)
}

/// Puts a condition in `status`. The time of the last transition moves only with the status.
pub(crate) fn set_condition(status: &mut Value, mut condition: Value) {
    let is_same = |existing: &&mut Value| existing["type"] == condition["type"];
    match status.items_mut("conditions").iter_mut().find(is_same) {
        Some(existing) => {
            if existing["status"] == condition["status"] {
                condition["lastTransitionTime"] = existing["lastTransitionTime"].take();
            }
            *existing = condition;
        }
        None => push(status, "conditions", condition),
    }
}

/// The value at a field selector's dotted `label`, or what Go prints for its zero value.
pub(crate) fn field_or(object: &Value, label: &str, zero: &str) -> String {
    printer::or(printer::plain(label.split('.').fold(object, |value, key| &value[key])), zero)
}

/// Undoes what an update did to the metadata that clients own.
fn keep_metadata(object: &mut Value, old: &Value) {
    for key in ["labels", "annotations", "finalizers", "ownerReferences"] {
        object["metadata"].copy_from(&old["metadata"], key);
    }
}

/// The top-level fields that differ, where the real server prints a difference of Go structs.
fn difference(old: &Value, new: &Value) -> String {
    let names: std::collections::BTreeSet<_> =
        old.entries().chain(new.entries()).map(|(name, _)| name).collect();
    let changed = names.into_iter().filter(|name| old[name] != new[name]);
    changed.map(|name| format!("- {name}: {}\n+ {name}: {}\n", old[name], new[name])).collect()
}
