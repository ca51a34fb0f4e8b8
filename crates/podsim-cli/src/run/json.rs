//! `-o json`: the results, for programs.

use serde_json::{Value, json};

use super::Ran;

pub fn render(runs: &[Ran], passed: usize, failed: usize, skipped: usize) -> Value {
    let scenarios: Vec<_> = runs.iter().map(scenario).collect();
    json!({"passed": passed, "failed": failed, "skipped": skipped, "scenarios": scenarios})
}

fn scenario(ran: &Ran) -> Value {
    let result = match &ran.failure {
        Some(_) => "failed",
        None if ran.skipped => "skipped",
        None => "passed",
    };
    json!({
        "path": ran.path,
        "description": ran.description,
        "result": result,
        "seed": ran.seed,
        "failure": ran.failure,
        "timeline": ran.timeline,
    })
}
