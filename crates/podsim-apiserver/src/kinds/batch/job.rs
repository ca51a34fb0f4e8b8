//! Jobs.

use podsim_kube::{columns::age, jiff::Timestamp, names::dns_subdomain};
use serde_json::Value;

use super::{job_spec, job_status};
use crate::{
    json::Json,
    kinds::{
        apps, default_text, holds, if_present, pod,
        printer::{AGE, CONTAINERS, IMAGES, NAME, Printer, SELECTOR},
        simple::Simple,
    },
    strategy::Rules,
    validation::{Field, metadata, selector},
};

const UID_LABEL: &str = "batch.kubernetes.io/controller-uid";
/// The labels that tie pods to their Job, and the field of its metadata that each holds.
const GENERATED_LABELS: [(&str, &str); 4] = [
    ("controller-uid", "uid"),
    ("job-name", "name"),
    (UID_LABEL, "uid"),
    ("batch.kubernetes.io/job-name", "name"),
];

pub(in crate::kinds) const JOBS: Simple = Simple {
    rules: Rules {
        has_generation: true,
        orphans_by_default: true,
        credits_its_creator: true,
        ..Rules::NONE
    },
    defaults,
    prepare_create: |job, _| generate_labels(job),
    create: whole,
    update: |root, old| {
        whole(root);
        metadata::core_update(root, old);
        with_selector(root.get("spec"));
        job_spec::changes(root.get("spec"), old);
    },
    status: |root, old| {
        metadata::core_update(root, old);
        job_status::validate(root, old);
    },
    warnings: apps::warnings,
    selectable_fields: &["status.successful"],
    field: |job, _| job["status"]["succeeded"].int().to_string(),
    table: &[
        NAME,
        Printer::text("Status", status),
        Printer::text("Completions", completions),
        Printer::timed("Duration", duration),
        AGE,
        CONTAINERS,
        IMAGES,
        SELECTOR,
    ],
    ..Simple::STORED
};

fn defaults(job: &mut Value) {
    // A new Job gets them once its template has the generated labels.
    if !job["metadata"]["uid"].is_null() {
        labels_from_template(job);
    }
    let spec = &mut job["spec"];
    if spec["parallelism"].is_null() {
        spec.set("parallelism", 1);
        spec.set_default("completions", 1);
    }
    spec.set_default(
        "backoffLimit",
        if spec["backoffLimitPerIndex"].is_null() { 6 } else { i32::MAX },
    );
    spec.set_default("completionMode", "NonIndexed");
    spec.set_default("suspend", false);
    spec.set_default("manualSelector", false);
    let replacement =
        if spec["podFailurePolicy"].is_null() { "TerminatingOrFailed" } else { "Failed" };
    spec.set_default("podReplacementPolicy", replacement);
    default_failure_policy(spec);
    pod::defaults::template(spec);
}

fn generate_labels(job: &mut Value) {
    if job["metadata"]["labels"].is_null() {
        // The template's own labels count as a default, which the creator owns.
        let labels = job["spec"]["template"]["metadata"]["labels"].clone();
        crate::fields::credit_labels(job, &labels);
    }
    if job["spec"]["manualSelector"] != true {
        for (label, field) in GENERATED_LABELS {
            let value = job["metadata"][field].text().to_owned();
            job["spec"]["template"]["metadata"]["labels"].set_default(label, value);
        }
        let uid = job["metadata"]["uid"].clone();
        job["spec"]["selector"]["matchLabels"].set_default(UID_LABEL, uid);
    }
    labels_from_template(job);
}

fn labels_from_template(job: &mut Value) {
    let labels = job["spec"]["template"]["metadata"]["labels"].clone();
    job["metadata"].set_default("labels", labels);
}

pub(super) fn default_failure_policy(spec: &mut Value) {
    if_present(spec, "podFailurePolicy", |policy| {
        let patterns =
            policy.items_mut("rules").iter_mut().flat_map(|rule| rule.items_mut("onPodConditions"));
        patterns.for_each(|pattern| default_text(pattern, "status", "True"));
    });
}

fn whole(root: Field) {
    metadata::core_object(root, dns_subdomain);
    let spec = root.get("spec");
    if !spec.get("manualSelector").is_true() && spec.get("selector").is_set() {
        generated_selector(root);
    }
    with_selector(spec);
    let (name, last_index) = (root.get("metadata").get("name"), spec.get("completions").int() - 1);
    if spec.get("completionMode").str() == "Indexed" && last_index >= 0 {
        let hostname = format!("{}-{last_index}", name.str());
        if !podsim_kube::names::dns_label(&hostname).is_empty() {
            name.invalid(format!("will not able to create pod with invalid DNS label: {hostname}"));
        }
    }
}

fn generated_selector(root: Field) {
    let spec = root.get("spec");
    let labels = spec.get("template").get("metadata").get("labels");
    let mut expected = Value::Null;
    for (label, field) in GENERATED_LABELS {
        let wanted = root.get("metadata").get(field).str();
        expected.set(label, wanted);
        let detail = format!("must be '{wanted}'");
        match labels.value[label].as_str() {
            None => labels.key(label).required(detail),
            Some(value) if value != wanted => labels.key(label).invalid_value(labels.value, detail),
            Some(_) => {}
        }
    }
    let selector = spec.get("selector");
    if selector::parse(selector.value).is_some() && !selector::selects(selector.value, &expected) {
        selector.invalid("`selector` not auto-generated");
    }
}

fn with_selector(spec: Field) {
    job_spec::validate(spec);
    let selector = spec.get("selector");
    if !selector.is_set() {
        selector.required("");
    }
    selector::label_selector(selector);
    if !selector.is_set() || selector::parse(selector.value).is_some() {
        apps::selects_template(spec);
    }
}

fn status(job: &Value) -> String {
    let first_of = |types: &[&'static str]| types.iter().copied().find(|type_| holds(job, type_));
    first_of(&["Complete", "Failed"])
        .or(job["metadata"].get("deletionTimestamp").map(|_| "Terminating"))
        .or(first_of(&["Suspended", "FailureTarget", "SuccessCriteriaMet"]))
        .unwrap_or("Running")
        .to_owned()
}

fn completions(job: &Value) -> String {
    let succeeded = job["status"]["succeeded"].int();
    match (job["spec"]["completions"].as_i64(), job["spec"]["parallelism"].int()) {
        (Some(completions), _) => format!("{succeeded}/{completions}"),
        (None, parallelism @ 2..) => format!("{succeeded}/1 of {parallelism}"),
        (None, _) => format!("{succeeded}/1"),
    }
}

fn duration(job: &Value, now: Timestamp) -> String {
    let time = |name| job["status"][name].text().parse::<Timestamp>().ok();
    time("startTime")
        .map(|start| age(Some(start), time("completionTime").unwrap_or(now)))
        .unwrap_or_default()
}
