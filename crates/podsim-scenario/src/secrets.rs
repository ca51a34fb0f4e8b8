//! Where a scenario, and the text of its files, has the values of Secrets.

use std::collections::BTreeSet;

use podsim_kube::yaml::{Content, Node, Place};
use podsim_sim::{Mask, Secrets};
use serde_json::{Value, json};

use crate::{Action, Check, Expectation, Invariant, Scenario, Subject};

/// The keys of a Secret's manifest whose values say nothing of what it holds.
const HARMLESS: [&str; 7] =
    ["apiVersion", "kind", "type", "immutable", "name", "namespace", "labels"];

/// Is shown an object or a part of one, and whether that is a Secret.
type Visit<'a> = &'a mut dyn FnMut(&mut Value, bool);

fn names_secrets(reference: &str) -> bool {
    let kind = reference.split(['/', '.']).next().unwrap_or_default();
    ["secret", "secrets"].iter().any(|name| kind.eq_ignore_ascii_case(name))
}

impl Scenario {
    /// The same, with the values of its Secrets masked. `secrets` comes to know them.
    pub(crate) fn masked(&self, secrets: &Secrets, mask: Mask) -> Self {
        let mut masked = self.clone();
        masked.visit(&mut |object, is_secret| secrets.learn(object, is_secret));
        masked.visit(&mut |object, is_secret| secrets.mask(object, is_secret, mask));
        masked
    }

    fn visit(&mut self, visit: Visit<'_>) {
        for step in &mut self.steps {
            match &mut step.action {
                Action::Apply(manifests) => manifests.iter_mut().for_each(|manifest| {
                    let is_secret = manifest["kind"] == "Secret";
                    visit(manifest, is_secret);
                }),
                Action::Patch { subject, patch } => visit_patch(subject, &mut patch.body, visit),
                Action::Expect(expect) => visit_checks(&mut expect.expectation, visit),
                _ => {}
            }
        }
        for invariant in &mut self.invariants {
            if let Invariant::Always(it) | Invariant::Never(it) | Invariant::Stays(it) = invariant {
                visit_checks(it, visit);
            }
        }
    }
}

/// The expectation as a failure shows it.
pub(crate) fn masked(expectation: &Expectation, secrets: &Secrets) -> Expectation {
    let mut masked = expectation.clone();
    visit_checks(&mut masked, &mut |it, is_secret| secrets.mask(it, is_secret, Mask::Numbered));
    masked
}

fn visit_checks(expectation: &mut Expectation, visit: Visit<'_>) {
    for check in &mut expectation.checks {
        if let Check::Match(partial) = check {
            visit(partial, names_secrets(&expectation.subject.kind));
        }
    }
}

fn visit_patch(subject: &Subject, patch: &mut Value, visit: Visit<'_>) {
    let is_secret = names_secrets(&subject.kind);
    let Value::Array(operations) = patch else { return visit(patch, is_secret) };
    for operation in operations {
        // An operation's value is shown where it will stand in the object.
        let path = operation["path"].as_str().unwrap_or_default().to_owned();
        let Some(value) = operation.get_mut("value") else { continue };
        let keys: Vec<_> = path.split('/').skip(1).collect();
        let mut part = keys.iter().rev().fold(value.take(), |inner, key| json!({*key: inner}));
        visit(&mut part, is_secret);
        *value = keys.iter().fold(part, |mut outer, key| outer[*key].take());
    }
}

/// Adds the places in a document that no message may quote.
pub(crate) fn find_places(node: &Node, places: &mut BTreeSet<Place>) {
    let is_about_secrets = ["kind", "object"]
        .iter()
        .any(|key| node.get(key).and_then(Node::as_str).is_some_and(names_secrets));
    match &node.content {
        Content::List(items) => items.iter().for_each(|item| find_places(item, places)),
        Content::Map(_) if is_about_secrets && node.get("apiVersion").is_some() => {
            values(node, places)
        }
        Content::Map(_) if is_about_secrets => {
            let parts =
                ["match", "with", "data", "stringData"].iter().filter_map(|key| node.get(key));
            parts.for_each(|part| values(part, places));
        }
        Content::Map(entries) => entries.iter().for_each(|it| find_places(&it.value, places)),
        Content::Literal(_) | Content::Text(_) => {}
    }
}

fn values(secret: &Node, places: &mut BTreeSet<Place>) {
    let Content::Map(entries) = &secret.content else { return scalars(secret, places) };
    for entry in entries.iter().filter(|entry| !HARMLESS.contains(&entry.key.as_str())) {
        if entry.key == "metadata" {
            values(&entry.value, places)
        } else {
            scalars(&entry.value, places)
        }
    }
}

fn scalars(node: &Node, places: &mut BTreeSet<Place>) {
    match &node.content {
        Content::List(items) => items.iter().for_each(|item| scalars(item, places)),
        Content::Map(entries) => entries.iter().for_each(|entry| scalars(&entry.value, places)),
        Content::Literal(_) | Content::Text(_) => places.extend([node.place]),
    }
}
