//! The rules for a Job's spec, which CronJobs share.

use podsim_kube::names::{dns_subdomain, qualified_name};
use serde_json::Value;

use crate::{
    json::Json,
    validation::{self, Field},
};

const MAX_INDEXES: i64 = 100_000;

pub(super) fn validate(spec: Field) {
    for name in [
        "parallelism",
        "completions",
        "activeDeadlineSeconds",
        "backoffLimit",
        "ttlSecondsAfterFinished",
        "backoffLimitPerIndex",
        "maxFailedIndexes",
    ] {
        spec.get(name).non_negative();
    }
    if spec.get("maxFailedIndexes").is_set() && !spec.get("backoffLimitPerIndex").is_set() {
        spec.get("backoffLimitPerIndex").required("when maxFailedIndexes is specified");
    }
    spec.get("managedBy").if_set(|manager| {
        match manager
            .str()
            .split_once('/')
            .filter(|(domain, path)| !domain.is_empty() && !path.is_empty())
        {
            Some((domain, _)) => manager.holding(&domain.into()).check(dns_subdomain),
            None if manager.is_empty() => manager.required(""),
            None => manager.invalid("must be a domain-prefixed path (such as \"acme.io/foo\")"),
        }
        if manager.len() > 63 {
            manager.too_long(63);
        }
    });
    indexing(spec);
    spec.get("podFailurePolicy").if_set(|policy| {
        policy.get("rules").at_most_items(20);
        policy.get("rules").items().for_each(|rule| failure_rule(rule, spec));
    });
    spec.get("successPolicy").if_set(|policy| success_policy(policy, spec));
    let has_failure_policy = spec.get("podFailurePolicy").is_set();
    spec.get("podReplacementPolicy").if_set(|policy| {
        policy.one_of(if has_failure_policy {
            &["Failed"]
        } else {
            &["Failed", "TerminatingOrFailed"]
        });
    });
    validation::pod::template(spec.get("template"));
    let restart = spec.get("template").get("spec").get("restartPolicy");
    match restart.str() {
        // `Always` is what the default made of nothing.
        "Always" | "" => restart.required(r#"valid values: "OnFailure", "Never""#),
        "OnFailure" if has_failure_policy => {
            restart.invalid(r#"only "Never" is supported when podFailurePolicy is specified"#);
        }
        _ => restart.one_of(&["OnFailure", "Never"]),
    }
}

fn indexing(spec: Field) {
    let mode = spec.get("completionMode");
    mode.if_set(|mode| mode.one_of(&["NonIndexed", "Indexed"]));
    if mode.str() != "Indexed" {
        for name in ["backoffLimitPerIndex", "maxFailedIndexes"] {
            spec.get(name).if_set(|field| field.invalid("requires indexed completion mode"));
        }
        return;
    }
    let (completions, failed) = (spec.get("completions"), spec.get("maxFailedIndexes"));
    if !completions.is_set() {
        completions.required("when completion mode is Indexed");
    }
    if spec.get("parallelism").int() > MAX_INDEXES {
        spec.get("parallelism").invalid(format!(
            "must be less than or equal to {MAX_INDEXES} when completion mode is Indexed"
        ));
    }
    if completions.is_set() && failed.is_set() && failed.int() > completions.int() {
        failed.invalid("must be less than or equal to completions");
    }
    if failed.int() > MAX_INDEXES {
        failed.invalid(format!("must be less than or equal to {MAX_INDEXES}"));
    }
}

fn failure_rule(rule: Field, spec: Field) {
    const ACTIONS: &[&str] = &["Count", "FailIndex", "FailJob", "Ignore"];
    let action = rule.get("action");
    match action.str() {
        "" => action.required(r#"valid values: ["Count" "FailIndex" "FailJob" "Ignore"]"#),
        "FailIndex" if !spec.get("backoffLimitPerIndex").is_set() => {
            action.invalid("requires the backoffLimitPerIndex to be set");
        }
        _ => action.one_of(ACTIONS),
    }
    rule.get("onExitCodes").if_set(|codes| exit_codes(codes, &spec.value["template"]["spec"]));
    for pattern in rule.get("onPodConditions").items() {
        pattern.get("type").check(qualified_name);
        pattern.get("status").one_of(&["False", "True", "Unknown"]);
    }
    match (rule.get("onExitCodes").is_set(), !rule.get("onPodConditions").is_empty()) {
        (true, true) => {
            rule.invalid_unshown("specifying both OnExitCodes and OnPodConditions is not supported")
        }
        (false, false) => {
            rule.invalid_unshown("specifying one of OnExitCodes and OnPodConditions is required")
        }
        _ => {}
    }
}

fn exit_codes(codes: Field, pod: &Value) {
    let (operator, values) = (codes.get("operator"), codes.get("values"));
    if operator.is_empty() {
        operator.required(r#"valid values: ["In" "NotIn"]"#);
    } else {
        operator.one_of(&["In", "NotIn"]);
    }
    codes.get("containerName").if_set(|name| {
        let mut containers = pod["containers"].items().iter().chain(pod["initContainers"].items());
        if !containers.any(|container| container["name"] == *name.value) {
            name.invalid("must be one of the container or initContainer names in the pod template");
        }
    });
    if values.is_empty() {
        values.invalid_value(values.value, "at least one value is required");
    }
    values.at_most_items(255);
    let mut seen = std::collections::BTreeSet::new();
    for code in values.items() {
        if operator.str() == "In" && code.int() == 0 {
            code.invalid("must not be 0 for the In operator");
        }
        if !seen.insert(code.int()) {
            code.duplicate();
        }
    }
    if !values.items().map(Field::int).is_sorted() {
        values.invalid("must be ordered");
    }
}

fn success_policy(policy: Field, spec: Field) {
    if spec.get("completionMode").str() != "Indexed" {
        return policy.invalid("requires indexed completion mode");
    }
    let (rules, completions) = (policy.get("rules"), spec.get("completions").int());
    if rules.is_empty() {
        rules.required("at least one rules must be specified when the successPolicy is specified");
    }
    for rule in rules.items() {
        if rule.is_empty() {
            rule.required("at least one of succeededCount or succeededIndexes must be specified");
        }
        let indexes = rule.get("succeededIndexes");
        if let Err(problem) = check_indexes(indexes.str(), completions) {
            indexes.invalid(format!("error parsing succeededIndexes: {problem}"));
        }
        let count = rule.get("succeededCount");
        count.non_negative();
        if count.is_set() && count.int() > completions {
            count.invalid(format!(
                "must be less than or equal to {completions} (the number of specified completions)"
            ));
        }
    }
}

/// Checks a list of rising indexes and ranges, such as `1,3-5`.
pub(super) fn check_indexes(text: &str, completions: i64) -> Result<(), String> {
    let mut last = None;
    for range in text.split(',').filter(|_| !text.is_empty()) {
        if range.matches('-').count() > 1 {
            return Err(format!(
                "the fragment {range:?} violates the requirement that an index interval can have at most two parts separated by '-'"
            ));
        }
        for part in range.split('-') {
            let index: i64 = part
                .parse()
                .map_err(|_| format!("cannot convert string to integer for index: {part:?}"))?;
            if index >= completions {
                return Err(format!("too large index: {part:?}"));
            }
            if let Some(previous) = last.replace(index).filter(|previous| *previous >= index) {
                return Err(format!(
                    "non-increasing order, previous: {previous}, current: {index}"
                ));
            }
        }
    }
    Ok(())
}

/// Checks what an update may not change.
pub(super) fn changes(spec: Field, old_job: &Value) {
    let old = &old_job["spec"];
    let completions = spec.get("completions");
    if spec.get("completionMode").str() != "Indexed" {
        spec.unchanged("completions", old);
    } else if completions.is_set()
        && *completions.value != old["completions"]
        && *completions.value != spec.value["parallelism"]
    {
        completions.invalid("can only be modified in tandem with spec.parallelism");
    }
    spec.unchanged("selector", old);
    let mut template = spec.value["template"].clone();
    if old["suspend"] == true && old_job["status"]["startTime"].is_null() {
        forget_placement(&mut template, &old["template"]);
    }
    if template != old["template"] {
        spec.get("template").invalid("field is immutable");
    }
    for name in
        ["completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy"]
    {
        spec.unchanged(name, old);
    }
}

/// Until a suspended Job first starts, a queue may still decide where its pods go.
fn forget_placement(template: &mut Value, old: &Value) {
    for name in ["labels", "annotations"] {
        template["metadata"].copy_from(&old["metadata"], name);
    }
    let (pod, old) = (&mut template["spec"], &old["spec"]);
    for name in ["nodeSelector", "tolerations", "schedulingGates"] {
        pod.copy_from(old, name);
    }
    crate::kinds::pod::forget_node_affinity(pod, old);
}
