//! The workloads of the `apps` group, and what they share.

mod daemon_set;
mod deployment;
mod replica_set;
mod stateful_set;

use podsim_kube::names::dns_subdomain;
use serde_json::{Value, json};

pub(super) use self::{
    daemon_set::DAEMON_SETS,
    deployment::DEPLOYMENTS,
    replica_set::{REPLICA_SETS, REPLICATION_CONTROLLERS},
    stateful_set::STATEFUL_SETS,
};
use super::{
    printer::{AGE, NAME, Printer},
    simple::Simple,
};
use crate::{
    json::Json,
    strategy::{Rules, Scale},
    validation::{self, Field, formats, metadata, selector},
};

const RULES: Rules = Rules { has_generation: true, ..Rules::NONE };
/// A workload that has replicas.
const REPLICATED: Simple = Simple { rules: RULES, warnings, scale: Some(scale), ..Simple::STORED };
const MISMATCH: &str = "`selector` does not match template `labels`";

fn scale(workload: &Value) -> Scale {
    let selector = selector::parse(&workload["spec"]["selector"]).unwrap_or_default();
    Scale {
        desired: workload["spec"]["replicas"].int(),
        current: workload["status"]["replicas"].int(),
        selector: selector.to_string(),
    }
}

/// Checks a selector that must be there and select something less than everything.
fn workload_selector(selector: Field, noun: &str) {
    if !selector.is_set() {
        return selector.required("");
    }
    selector::label_selector(selector);
    if selector.is_empty() {
        selector.invalid(format!("empty selector is invalid for {noun}"));
    }
}

/// Reports template labels that the selector does not pick.
pub(super) fn selects_template(spec: Field) {
    let labels = spec.get("template").get("metadata").get("labels");
    if !selector::selects(&spec.value["selector"], labels.value) {
        labels.invalid_value(labels.value, MISMATCH);
    }
}

/// Checks the selector and the template of a Deployment or a ReplicaSet.
fn replicated_pods(spec: Field) {
    let selector = spec.get("selector");
    workload_selector(selector, "deployment");
    if selector.is_set() && selector::parse(selector.value).is_none() {
        return selector.invalid("invalid label selector");
    }
    selects_template(spec);
    validation::pod::template(spec.get("template"));
    runs_for_ever(spec, "ReplicaSet");
}

fn runs_for_ever(spec: Field, kind: &str) {
    let pod = spec.get("template").get("spec");
    pod.get("restartPolicy").one_of(&["Always"]);
    pod.get("activeDeadlineSeconds").if_set(|deadline| {
        deadline.forbidden(format!("activeDeadlineSeconds in {kind} is not Supported"))
    });
}

/// Checks a count or a percentage.
pub(super) fn amount(amount: Field) {
    if amount.value.is_string() { amount.check(formats::percentage) } else { amount.non_negative() }
}

pub(super) fn at_most_everything(amount: Field) {
    if percent(amount.value).is_some_and(|percent| percent > 100) {
        amount.invalid("must not be greater than 100%");
    }
}

fn percent(amount: &Value) -> Option<i64> {
    amount.as_str()?.strip_suffix('%')?.parse().ok()
}

fn is_nothing(amount: Field) -> bool {
    percent(amount.value).or_else(|| amount.str().parse().ok()).unwrap_or(amount.int()) == 0
}

fn counters(status: Field, names: &[&'static str]) {
    names.iter().for_each(|name| status.get(name).non_negative());
}

/// Checks that these counters and the available replicas stay within all replicas, and the available
/// within the ready ones, which messages call `shown_ready`.
fn within_replicas(status: Field, names: &[&'static str], shown_ready: &str) {
    let at_most = |name, bound, shown: &str| {
        let count = status.get(name);
        if count.int() > status.get(bound).int() {
            count.invalid_value(count.int(), format!("cannot be greater than {shown}"));
        }
    };
    names.iter().for_each(|name| at_most(name, "replicas", "status.replicas"));
    at_most("availableReplicas", "replicas", "status.replicas");
    at_most("availableReplicas", "readyReplicas", shown_ready);
}

fn collisions_only_rise(status: Field, old: &Value) {
    let (count, old) = (status.get("collisionCount"), &old["status"]["collisionCount"]);
    if old.is_number() && (!count.is_set() || count.int() < old.int()) {
        count.invalid_value(count.int(), "cannot be decremented");
    }
}

fn ready_of_desired(workload: &Value) -> String {
    format!("{}/{}", workload["status"]["readyReplicas"].int(), workload["spec"]["replicas"].int())
}

pub(super) const CONTROLLER_REVISIONS: Simple = Simple {
    create: revision,
    update: |root, old| {
        metadata::core_update(root, old);
        metadata::core_object(root, dns_subdomain);
        root.get("revision").non_negative();
        root.unchanged("data", old);
    },
    table: &[
        NAME,
        Printer::text("Controller", controller),
        Printer::number_at("Revision", "/revision").typed("string"),
        AGE,
    ],
    ..Simple::STORED
};

fn revision(root: Field) {
    metadata::core_object(root, dns_subdomain);
    root.get("revision").non_negative();
    if !root.get("data").is_set() {
        root.get("data").required("data is mandatory");
    }
}

fn controller(revision: &Value) -> String {
    let owners = revision["metadata"]["ownerReferences"].items();
    let Some(owner) = owners.iter().find(|owner| owner["controller"] == true) else {
        return "<none>".to_owned();
    };
    let (kind, name) = (owner["kind"].text().to_lowercase(), owner["name"].text());
    match owner["apiVersion"].text().split_once('/') {
        Some((group, _)) => format!("{kind}.{group}/{name}"),
        None => format!("{kind}/{name}"),
    }
}

/// The warnings for a workload whose name is the start of its pods' names.
pub(super) fn warnings(workload: &Value, old: Option<&Value>) -> Vec<String> {
    let mut warnings = Vec::new();
    if old.is_none() {
        warnings = super::pod::warnings::of_name(workload, "Pod names and hostnames");
    }
    warnings.extend(super::pod::warnings::of_template(workload, old));
    warnings
}

/// An update strategy as messages show it, given the Go names of its `rollingUpdate`'s fields.
fn shown_strategy(strategy: Field, rolling_fields: &[&str]) -> Value {
    let rolling = strategy.get("rollingUpdate");
    json!({"Type": strategy.value["type"], "RollingUpdate": rolling.is_set().then(|| rolling.in_go(rolling_fields))})
}

fn unknown_strategy(strategy: Field, supported: &[&str]) {
    strategy.holding(&shown_strategy(strategy, &["MaxUnavailable", "MaxSurge"])).one_of(supported);
}

/// The feature gate of `terminatingReplicas` is off by default.
fn drop_gated_status(workload: &mut Value) {
    workload["status"].remove("terminatingReplicas");
}
