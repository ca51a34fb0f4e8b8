//! `-o json`: the results, for programs.

use serde_json::{Map, Value, json};

use super::{Ran, Verdict, reports::Counts};

pub fn render(runs: &[Ran], counts: &Counts, warnings: &[String]) -> Value {
    let mut results = json!(counts);
    results["warnings"] = warnings.into();
    results["scenarios"] = runs.iter().map(scenario).collect();
    results
}

fn scenario(ran: &Ran) -> Value {
    let result = match ran.verdict {
        Verdict::Passed => "passed",
        Verdict::Failed(_) => "failed",
        Verdict::Skipped => "skipped",
        Verdict::Invalid(_) => "invalid",
        Verdict::Unfinished => "unfinished",
    };
    let summary = &ran.summary;
    let faults = summary.strikes().map(|(kind, count)| (kind.to_string(), count.into()));
    json!({
        "path": ran.path,
        "description": ran.description,
        "result": result,
        "seed": ran.seed,
        "seeds": summary.seeds(),
        "crashPoints": summary.crash_points(),
        "requests": summary.requests(),
        "faults": faults.collect::<Map<_, _>>(),
        "sites": {
            "seen": summary.sites_seen(),
            "struck": summary.sites_struck(),
            "neverStruck": summary.sites_never_struck().collect::<Vec<_>>(),
        },
        "endings": {"compared": summary.endings_compared(), "passedOver": summary.endings_passed_over()},
        "mayNotRepeat": summary.may_not_repeat().collect::<Vec<_>>(),
        "warnings": ran.warnings,
        "failure": ran.verdict.problem(),
        "timeline": ran.timeline,
    })
}
