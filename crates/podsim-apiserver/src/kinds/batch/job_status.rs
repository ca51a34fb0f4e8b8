//! The rules for a Job's status, which hold any controller to what the built-in one does.
//!
//! Most apply only when a field that they concern has changed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::job_spec::check_indexes;
use crate::{json::Json, kinds::holds, validation::Field};

pub(super) fn validate(root: Field, old: &Value) {
    let (job, status) = (root.value, root.get("status"));
    for name in ["active", "succeeded", "failed", "ready", "terminating"] {
        status.get(name).non_negative();
    }
    let mut seen = BTreeSet::new();
    for list in ["succeeded", "failed"] {
        for uid in status.get("uncountedTerminatedPods").get(list).items() {
            if uid.is_empty() {
                uid.invalid("must not be empty");
            } else {
                uid.unique(&mut seen);
            }
        }
    }
    let differs = |name: &&str| job["status"][name] != old["status"][name];
    let flips = |type_: &&str| holds(job, type_) != holds(old, type_);
    if ["Complete", "Failed", "SuccessCriteriaMet"].iter().any(flips)
        || ["startTime", "completionTime"].iter().any(differs)
        || (holds(job, "FailureTarget") && flips(&"FailureTarget"))
    {
        outcome(job, status);
    }
    if job["status"] != old["status"] {
        counts(job, status);
        history(job, status, old);
    }
}

fn outcome(job: &Value, status: Field) {
    let (conditions, completion) = (status.get("conditions"), status.get("completionTime"));
    let [is_complete, is_failed, is_failing, is_succeeding] =
        ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"]
            .map(|type_| holds(job, type_));
    if is_complete && is_failed {
        conditions.invalid_unshown("cannot set Complete=True and Failed=true conditions");
    }
    if is_complete && is_failing {
        conditions.invalid_unshown("cannot set Complete=True and FailureTarget=true conditions");
    }
    if completion.is_set() && !is_complete {
        completion.invalid("cannot set completionTime when there is no Complete=True condition");
    } else if !completion.is_set() && is_complete {
        completion.required("completionTime is required for Complete jobs");
    }
    if completion.is_set() && completion.str() < status.get("startTime").str() {
        completion.invalid("must be equal to or after `startTime`");
    }
    if is_failed && !is_failing {
        conditions.invalid_unshown(
            "cannot set Failed=True condition without the FailureTarget=true condition",
        );
    }
    if is_complete && !is_succeeding {
        conditions.invalid_unshown(
            "cannot set Complete=True condition without the SuccessCriteriaMet=true condition",
        );
    }
}

fn counts(job: &Value, status: Field) {
    let (spec, active) = (&job["spec"], status.get("active"));
    let is_finished = holds(job, "Complete") || holds(job, "Failed");
    if is_finished && active.int() > 0 {
        active.invalid("active>0 is invalid for finished job");
    }
    let never_ran = spec["suspend"] == true && spec["completions"] == 0;
    if is_finished && !never_ran && !status.get("startTime").is_set() {
        status.get("startTime").required("startTime is required for finished job");
    }
    if is_finished && !status.get("uncountedTerminatedPods").is_empty() {
        status.get("uncountedTerminatedPods").invalid("must be empty for finished job");
    }
    let (completed, failed) = (status.get("completedIndexes"), status.get("failedIndexes"));
    if !completed.is_empty() && spec["completionMode"] != "Indexed" {
        completed.invalid("cannot set non-empty completedIndexes when non-indexed completion mode");
    }
    if failed.is_set() && spec["backoffLimitPerIndex"].is_null() {
        failed.invalid("cannot set non-null failedIndexes when backoffLimitPerIndex is null");
    }
    if is_finished && status.get("terminating").int() > 0 {
        status.get("terminating").invalid("terminating>0 is invalid for finished job");
    }
    if status.get("ready").is_set() && status.get("ready").int() > active.int() {
        status.get("ready").invalid("cannot set more ready pods than active");
    }
    for rival in ["Failed", "FailureTarget"] {
        if holds(job, "SuccessCriteriaMet") && holds(job, rival) {
            let detail = format!("cannot set SuccessCriteriaMet=True and {rival}=true conditions");
            status.get("conditions").invalid_unshown(detail);
        }
    }
}

fn history(job: &Value, status: Field, old_job: &Value) {
    let (spec, old) = (&job["spec"], &old_job["status"]);
    for name in ["completedIndexes", "failedIndexes"]
        .into_iter()
        .filter(|name| status.value[name] != old[name])
    {
        let indexes = status.get(name);
        if let Some(Err(problem)) =
            spec["completions"].as_i64().map(|n| check_indexes(indexes.str(), n))
        {
            indexes.invalid(format!("error parsing {name}: {problem}"));
        }
    }
    for type_ in ["Failed", "Complete", "FailureTarget"] {
        if holds(old_job, type_) && !holds(job, type_) {
            status
                .get("conditions")
                .invalid_unshown(format!("cannot disable the terminal {type_}=True condition"));
        }
    }
    let can_shrink =
        spec["completionMode"] == "Indexed" && spec["completions"] == spec["parallelism"];
    for name in ["failed", "succeeded"].into_iter().filter(|name| *name == "failed" || !can_shrink)
    {
        let count = status.get(name);
        if count.int() < old[name].int() {
            count.invalid_value(count.int(), format!("cannot decrease the {name} counter"));
        }
    }
    if !old["completionTime"].is_null() && status.get("completionTime").is_set() {
        status.unchanged("completionTime", old);
    }
    let start = status.get("startTime");
    if !old["startTime"].is_null()
        && *start.value != old["startTime"]
        && spec["suspend"] != true
        && !is_resumed(job, old_job)
    {
        start.required("startTime cannot be removed for unsuspended job");
    }
    if holds(old_job, "SuccessCriteriaMet") && !holds(job, "SuccessCriteriaMet") {
        status
            .get("conditions")
            .invalid_unshown("cannot disable the SuccessCriteriaMet=True condition");
    }
}

/// Resuming a Job restarts its clock.
fn is_resumed(job: &Value, old: &Value) -> bool {
    holds(old, "Suspended") && !holds(job, "Suspended")
}
