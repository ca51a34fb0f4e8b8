//! Plays steps on one server, and hides what differs between any two servers.

use std::{collections::BTreeMap, sync::LazyLock};

use http_body_util::BodyExt;
use kube::Client;
use regex::Regex;
use serde_json::{Value, json};

use super::steps::Step;

/// The answer's code, warnings and body.
pub async fn send(client: &Client, collection: &str, step: &Step) -> Value {
    let body = if step.body.is_null() { Vec::new() } else { step.body.to_string().into_bytes() };
    let request = http::Request::builder()
        .method(step.method)
        .uri(format!("{collection}{}?{}", step.path, step.query))
        .header("content-type", step.content_type)
        .header("accept", "application/json")
        .body(body.into());
    let (parts, body) = client.send(request.unwrap()).await.unwrap().into_parts();
    let mut warnings: Vec<_> =
        parts.headers.get_all("warning").iter().map(|text| text.to_str().unwrap()).collect();
    warnings.sort();
    let body: Value =
        serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
    json!({"code": parts.status.as_u16(), "warnings": warnings, "body": body})
}

/// The answers to the steps, as far as two servers should agree on them.
pub async fn play(client: &Client, collection: &str, steps: &[Step]) -> Vec<Value> {
    let mut seen = BTreeMap::<String, Vec<Value>>::new();
    let mut masks = Masks::default();
    let mut answers = Vec::new();
    for step in steps {
        let mut step = step.clone();
        if let Some(age) = step.edits_answer {
            let read = send(
                client,
                collection,
                &Step::new("GET", &step.path, step.content_type, Value::Null),
            )
            .await;
            let earlier = seen.entry(step.path.clone()).or_default();
            earlier.extend((read["code"] == 200).then(|| read["body"].clone()));
            let mut object =
                earlier.iter().rev().take(age + 1).next_back().cloned().unwrap_or(json!({}));
            json_patch::merge(&mut object, &step.body);
            step.body = object;
        }
        let mut answer = send(client, collection, &step).await;
        masks.hide("", &mut answer);
        answers.push(answer);
    }
    answers
}

/// Numbers uids and versions as they first appear, so that "same" and "changed" still show.
#[derive(Default)]
struct Masks(Vec<String>);

impl Masks {
    fn number(&mut self, text: &str) -> Value {
        if !self.0.iter().any(|known| known == text) {
            self.0.push(text.to_owned());
        }
        self.0.iter().position(|known| known == text).into()
    }

    fn hide(&mut self, key: &str, value: &mut Value) {
        static VARYING: LazyLock<Regex> = LazyLock::new(|| {
            let uid_or_time =
                r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:]{8}Z";
            // The others print Go's structs or a whole object.
            let dumps =
                r#"(?s)pod updates may not change fields.*|Invalid value: ("\{|"map\[|\{).*["}]: "#;
            Regex::new(&format!("{uid_or_time}|{dumps}")).unwrap()
        });
        match value {
            Value::String(text) if key == "uid" || key == "resourceVersion" => {
                *value = self.number(text)
            }
            Value::String(text) => *text = VARYING.replace_all(text, "<hidden>").into_owned(),
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.hide("", item));
                // The order of managers depends on the clock, and that of causes on Go's maps.
                if key == "managedFields" || key == "causes" {
                    items.sort_by_cached_key(|item| {
                        ["manager", "operation", "subresource", "time", "field", "message"]
                            .map(|key| item[key].to_string())
                    });
                }
            }
            Value::Object(entries) => {
                if entries.contains_key("items") {
                    entries.remove("metadata");
                }
                // The answer to the write that frees an object is never stored, so it shows what
                // an apply left null or empty in a custom resource's metadata.
                if entries.contains_key("deletionTimestamp") {
                    entries.retain(|_, entry| ![json!(null), json!({}), json!([])].contains(entry));
                }
                entries.sort_keys();
                entries.iter_mut().for_each(|(key, entry)| self.hide(key, entry));
            }
            _ => {}
        }
    }
}
