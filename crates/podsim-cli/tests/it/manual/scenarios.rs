//! The YAML in the manual, and what it shows podsim to say about it.

use std::fs;

use serde_json::{Value, json};

use super::{Block, HERE, blocks_in, desk};
use crate::command::podsim;

fn value_of(text: &str) -> Option<Value> {
    Some(podsim_kube::yaml::objects(text.as_bytes()).unwrap().pop()?.1)
}

/// A snippet, with what it takes for granted around it.
fn completed(block: &Block, snippet: Value) -> Value {
    let around = if block.page == "report" { "render.yaml" } else { "web.yaml" };
    let mut whole = value_of(&fs::read_to_string(format!("{HERE}/{around}")).unwrap()).unwrap();
    let parts = match snippet {
        Value::Array(_) => json!({"steps": snippet}),
        _ if snippet["runs"].is_array() => {
            json!({"behaviors": [{"match": {"image": "web:*"}, "runs": snippet["runs"]}]})
        }
        _ if snippet["version"].is_number() => return snippet,
        _ => snippet,
    };
    for (key, items) in parts.as_object().unwrap() {
        whole[key].as_array_mut().unwrap().extend(items.as_array().unwrap().iter().cloned());
    }
    // Faults need code under test, which need not make the requests that they wait for.
    if block.page == "faults" {
        whole["controllers"] = json!(["report"]);
        whole["faultsMayMiss"] = json!(true);
    }
    whole
}

#[test]
fn every_scenario_and_every_part_of_one_passes() {
    let desk = desk();
    let has_its_own_test = |block: &&Block| ["tutorial", "kopf"].contains(&&*block.page);
    for block in blocks_in(&["yaml"]).iter().filter(|block| !has_its_own_test(block)) {
        let Some(snippet) = value_of(&block.text) else { continue };
        fs::write(desk.path().join("a.yaml"), completed(block, snippet).to_string()).unwrap();
        // A scenario for a program runs only with its command.
        let command = if block.page == "any-language" { "check" } else { "run" };
        let said = podsim(desk.path(), &[command, "a.yaml"]);
        assert_eq!(said.code, 0, "{}: {}{}{}", block.page, block.text, said.stdout, said.stderr);
    }
}

#[test]
fn a_failure_and_a_mistake_read_as_shown() {
    let desk = desk();
    let shop = blocks_in(&["yaml"]).into_iter().find(|it| it.page == "scenarios").unwrap().text;
    let shown: Vec<_> = blocks_in(&["text"]).into_iter().filter(|it| it.page == "cli").collect();
    let changes = [("run", "restarts: 2", "restarts: 1"), ("check", "within", "withn")];
    assert_eq!(shown.len(), changes.len());
    for (block, (command, right, wrong)) in shown.iter().zip(changes) {
        fs::write(desk.path().join("shop.yaml"), shop.replace(right, wrong)).unwrap();
        let said = podsim(desk.path(), &[command, "shop.yaml"]);
        assert_eq!(said.stderr + &said.stdout, block.text);
    }
}
