//! Refuses the expectations and invariants that check nothing, or can never hold.

use std::collections::BTreeSet;

use podsim_apiserver::ResourceId;
use podsim_kube::yaml::Content;
use podsim_story::{SINK_KIND, schema};
use serde_json::json;

use super::{Cursor, Reader, Walk, doubts, shape, steps};
use crate::expect::custom;
use crate::{Bounds, Check, Diagnostic, Expectation, Invariant, Subject, Which, sink};

/// The keys of an expectation that ask nothing of an object.
const ASKING_NOTHING: [&str; 6] = ["object", "kind", "selector", "namespace", "within", "for"];

/// The phases of each built-in kind that has any.
const PHASES: [(ResourceId, &[&str]); 4] = [
    (ResourceId::PODS, &["Pending", "Running", "Succeeded", "Failed", "Unknown"]),
    (ResourceId::NAMESPACES, &["Active", "Terminating"]),
    (ResourceId::PERSISTENT_VOLUME_CLAIMS, &["Pending", "Bound", "Lost"]),
    (ResourceId::PERSISTENT_VOLUMES, &["Pending", "Available", "Bound", "Released", "Failed"]),
];

impl Reader<'_> {
    /// `kept` has the names that the steps keep.
    pub(super) fn invariant(&self, at: Cursor<'_>, kept: &BTreeSet<String>) -> Option<Invariant> {
        let bodies = ["always", "never", "stays"].into_iter().filter_map(|verb| at.get(verb));
        let body = bodies.min_by_key(|body| body.node.place).unwrap_or(at);
        for key in ["within", "for", "as", "logs"] {
            body.forbid(key, "has no place in an invariant, which is checked after every write");
        }
        for partial in ["match", "sink"].into_iter().filter_map(|key| body.get(key)) {
            doubts::kept_names_in_an_invariant(partial, kept);
        }
        steps::check_namespace(body);
        let mut invariant = self.read::<Invariant>(at)?;
        match &mut invariant {
            Invariant::Always(it) | Invariant::Stays(it) => {
                self.check_expectation(it, body, false)?
            }
            Invariant::Never(it) => {
                self.check_expectation(it, body, true)?;
                if matches!(it.subject.which, Which::Selected { .. }) {
                    // One is enough to break it.
                    it.count.get_or_insert(Bounds::at_least(1));
                }
            }
            Invariant::Settles(_) if self.controllers.is_empty() => {
                let message = "`settles` is about the code under test, and the scenario lists no `controllers`";
                at.file.note(Diagnostic::warning(at.origin(), message));
            }
            _ => {}
        }
        Some(invariant)
    }

    pub(super) fn check_expectation(
        &self,
        Expectation { subject, count, checks }: &Expectation,
        at: Cursor<'_>,
        is_forbidden: bool,
    ) -> Option<()> {
        let count = at.get("count").zip(*count);
        count.iter().for_each(|(at, count)| check_bounds(*at, *count));
        if subject.kind == SINK_KIND {
            return self.check_sink(at);
        }
        let is_absent = at.get("absent").is_some_and(|it| it.node.to_json() == true);
        let reason =
            "cannot hold of an object that is absent; for \"none like this\", use `count: 0`";
        for check in checks {
            let key = check.key();
            if is_absent {
                at.forbid(&key, reason);
            }
            if self.check(check, &key, at.get(&key)?, subject, is_forbidden).is_some() {
                self.hold_to_its_definition(at.get(&key)?, check, subject);
            }
        }
        if is_absent {
            at.forbid("as", reason);
        }
        let help = "an `object` is there once or not at all; for a set, use `kind` and `selector`";
        match count.filter(|_| matches!(subject.which, Which::Named(_))) {
            Some((at, Bounds { min: 2.., .. })) => at.advise("this count is never reached", help),
            Some((at, Bounds { min: 0, max: Some(1..) })) => {
                at.advise("this count always holds", help)
            }
            _ if keys(at).all(|key| ASKING_NOTHING.contains(&key)) => at.advise(
                "this expectation checks nothing",
                "add a check such as `ready: true` or `match`; `absent: false` asks that it exists",
            ),
            _ => Some(()),
        }
    }

    /// Notes the keys and values that no message can have: a `never` with one of them would pass.
    fn check_sink(&self, at: Cursor<'_>) -> Option<()> {
        let checks = schema::keys_under(schema::of::<Check>(), "oneOf").into_iter();
        for key in checks.chain(self.registry.view_keys()).chain(["selector", "namespace", "as"]) {
            at.forbid(key, "is about objects, and cannot stand beside `sink`");
        }
        at.forbid("absent", "cannot stand beside `sink`; write `count: 0`");
        let Some(part) = at.get("sink") else {
            return at.wrong("to ask about the sink, use the key `sink`");
        };
        let mut senders = self.controllers.iter().filter_map(|name| self.registry.controller(name));
        let Some(mut schema) = senders.find_map(|kind| kind.message_schema()) else {
            let message = "no controller of this scenario sends to the sink";
            return part.advise(message, "list `report` under `controllers`");
        };
        let [deliveries, after] = sink::OWN_FIELDS;
        schema["title"] = "a message".into();
        schema["properties"][deliveries] = json!({"type": "integer"});
        schema["properties"][after] =
            json!({"type": "array", "items": schema["properties"]["type"]});
        doubts::unkept_names(part, &self.kept.borrow());
        Walk { reader: self, root: &schema, is_partial: true }
            .value(part, &schema, "sink")
            .map(drop)
    }

    fn hold_to_its_definition(&self, at: Cursor<'_>, check: &Check, subject: &Subject) {
        let Some(kind) = self.kind(&subject.kind) else { return };
        let (name, definitions) = (kind.id.to_string(), self.definitions.borrow());
        let definitions = definitions.iter().filter(|it| it["metadata"]["name"] == name);
        for part in custom::impossible(check, definitions) {
            // The code under test may bring a newer definition. The run looks again.
            if part.looks_like_a_slip() || !self.may_meet_other_kinds() {
                let origin = at.below(&part.path).unwrap_or(at).origin();
                at.file.note(Diagnostic {
                    help: part.advice(),
                    ..Diagnostic::error(origin, part.message)
                });
            }
        }
    }

    fn check(
        &self,
        check: &Check,
        key: &str,
        at: Cursor<'_>,
        subject: &Subject,
        is_forbidden: bool,
    ) -> Option<()> {
        let kind = self.kind(&subject.kind);
        let built_in = kind.as_ref().filter(|kind| !kind.is_custom);
        let only = |allowed: &[ResourceId]| self.require_kind(at, subject, key, allowed);
        match (check, built_in) {
            (Check::Match(_), _) => {
                doubts::unkept_names(at, &self.kept.borrow());
                kind.iter().for_each(|kind| shape::check_partial(at, kind));
                let given = at.get("status").and_then(|status| status.get("phase"));
                if let Some((kind, at)) = built_in.zip(given).filter(|(_, at)| !at.node.is_null()) {
                    phase(at, &kind.id);
                }
            }
            (Check::Phase(_), Some(kind)) => {
                only(&PHASES.map(|(id, _)| id))?;
                phase(at, &kind.id)?;
            }
            (Check::Ready(_), Some(_)) => only(&[ResourceId::PODS, ResourceId::NODES])?,
            (Check::Phase(_) | Check::Ready(_) | Check::Event { .. }, _) => {}
            (Check::Status(status), _) => {
                only(&crate::expect::WITH_STATUS_COLUMN)?;
                if let Some(kind) = built_in {
                    doubts::misspelt_status(at, &kind.kind, status, is_forbidden);
                }
            }
            (Check::Restarts(bounds), _) => {
                only(&[ResourceId::PODS])?;
                check_bounds(at, *bounds);
            }
            _ => only(&[ResourceId::PODS])?,
        }
        Some(())
    }
}

fn keys(at: Cursor<'_>) -> impl Iterator<Item = &str> {
    let entries = if let Content::Map(entries) = &at.node.content { &entries[..] } else { &[] };
    entries.iter().map(|entry| entry.key.as_str())
}

fn phase(at: Cursor<'_>, resource: &ResourceId) -> Option<String> {
    let Some((id, phases)) = PHASES.into_iter().find(|(id, _)| id == resource) else {
        return at.text();
    };
    at.word(&format!("a phase that {} have", id.plural()), phases)
}

fn check_bounds(at: Cursor<'_>, Bounds { min, max }: Bounds) {
    if [json!({}), json!({"min": 0})].contains(&at.node.to_json()) {
        at.wrong::<()>("every number lies in this range, so it checks nothing");
    } else if max.is_some_and(|max| max < min) {
        at.wrong::<()>("`max` is less than `min`");
    }
}
