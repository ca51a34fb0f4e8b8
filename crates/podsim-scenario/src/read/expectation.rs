//! Reads expectations and invariants, and refuses those that check nothing or can never hold.

use std::collections::BTreeSet;

use podsim_apiserver::ResourceId;
use podsim_kube::yaml::Content;
use podsim_sim::Settling;
use serde_json::Value;

use super::cursor::{Cursor, Fields};
use super::{Reader, doubts, shape, subject};
use crate::expect::custom;
use crate::{
    Bounds, Check, Diagnostic, Expect, Expectation, Invariant, Placed, Subject, View, Which,
};

const CHECKS: [&str; 8] =
    ["match", "phase", "ready", "restarts", "node", "status", "event", "logs"];
const TIMING: [&str; 3] = ["within", "for", "as"];

/// The phases of each built-in kind that has any.
const PHASES: [(ResourceId, &[&str]); 4] = [
    (ResourceId::PODS, &["Pending", "Running", "Succeeded", "Failed", "Unknown"]),
    (ResourceId::NAMESPACES, &["Active", "Terminating"]),
    (ResourceId::PERSISTENT_VOLUME_CLAIMS, &["Pending", "Bound", "Lost"]),
    (ResourceId::PERSISTENT_VOLUMES, &["Pending", "Available", "Bound", "Released", "Failed"]),
];

impl Reader<'_> {
    pub(super) fn expect(&self, at: Cursor<'_>) -> Option<Expect> {
        let fields = self.expectation_fields(at)?;
        let expectation = self.expectation(&fields, false);
        let within = fields.optional("within", Cursor::duration).unwrap_or(Expect::DEFAULT_WITHIN);
        let lasting = fields.or_default("for", Cursor::duration);
        let keep_as = fields.optional("as", |at| {
            let name = at.text()?;
            let plain =
                !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
            if plain { Some(name) } else { at.expected("a name of letters, digits, `-` and `_`") }
        });
        self.kept.borrow_mut().extend(keep_as.clone());
        Some(Expect { expectation: expectation?, within, lasting, keep_as })
    }

    /// `kept` has the names that the steps keep.
    pub(super) fn invariant(
        &self,
        at: Cursor<'_>,
        kept: &BTreeSet<String>,
    ) -> Option<Placed<Invariant>> {
        let verbs = ["always", "never", "stays", "settles", "endsAsWithoutFaults"];
        let fields = at.fields("an invariant", &verbs)?;
        let given: Vec<_> =
            verbs.into_iter().filter_map(|verb| Some((verb, fields.get(verb)?))).collect();
        let [(verb, body)] = given[..] else {
            return fields.lacks(
                "exactly one of `always`, `never`, `stays`, `settles` and `endsAsWithoutFaults`",
            );
        };
        if verb == "settles" {
            if self.controllers.is_empty() {
                let message = "`settles` is about the code under test, and the scenario lists no `controllers`";
                at.file.note(Diagnostic::warning(at.origin(), message));
            }
            return Some(at.placed(Invariant::Settles(match body.node.as_str() {
                Some("never") => None,
                Some("eventually") => Some(Settling::Eventually),
                _ => Some(Settling::Within(body.duration()?)),
            })));
        }
        if verb == "endsAsWithoutFaults" {
            return match body.flag()? {
                true => Some(at.placed(Invariant::EndsAsWithoutFaults)),
                false => body.wrong("this checks nothing; write `true`, or leave it out"),
            };
        }
        let fields = self.expectation_fields(body)?;
        for key in TIMING.into_iter().chain(["logs"]) {
            fields.forbid(key, "has no place in an invariant, which is checked after every write");
        }
        for partial in ["match", "sink"].into_iter().filter_map(|key| fields.get(key)) {
            doubts::kept_names_in_an_invariant(partial, kept);
        }
        let mut expectation = self.expectation(&fields, verb == "never")?;
        if verb == "never" && matches!(expectation.subject.which, Which::Selected { .. }) {
            // One is enough to break it.
            expectation.count.get_or_insert(Bounds { min: 1, max: None });
        }
        Some(at.placed(match verb {
            "always" => Invariant::Always(expectation),
            "never" => Invariant::Never(expectation),
            _ => Invariant::Stays(expectation),
        }))
    }

    pub(super) fn check_keys(&self) -> impl Iterator<Item = &str> {
        CHECKS.into_iter().chain(self.registry.view_keys())
    }

    fn expectation_fields<'a>(&self, at: Cursor<'a>) -> Option<Fields<'a>> {
        let keys = subject::KEYS
            .into_iter()
            .chain(["sink", "count", "absent"])
            .chain(self.check_keys())
            .chain(TIMING);
        at.fields("an expectation", &keys.collect::<Vec<_>>())
    }

    fn expectation(&self, fields: &Fields<'_>, is_forbidden: bool) -> Option<Expectation> {
        if let Some(at) = fields.get("sink") {
            return self.sink_expectation(at, fields, fields.optional("count", bounds));
        }
        let subject = self.subject(fields);
        let given: Vec<_> =
            self.check_keys().filter_map(|key| Some((key, fields.get(key)?))).collect();
        let checks: Vec<_> = given
            .iter()
            .map(|(key, at)| self.check(key, *at, subject.as_ref(), is_forbidden))
            .collect();
        for (((_, at), check), subject) in given.iter().zip(&checks).zip(subject.iter().cycle()) {
            check.iter().for_each(|check| self.hold_to_its_definition(*at, check, subject));
        }
        let mut count = fields.optional("count", bounds);
        if let Some((at, count)) =
            fields.get("count").zip(count).filter(|_| fields.get("object").is_some())
        {
            let help =
                "an `object` is there once or not at all; for a set, use `kind` and `selector`";
            match count {
                Bounds { min: 2.., .. } => at.advise("this count is never reached", help),
                Bounds { min: 0, max: Some(1..) } => at.advise("this count always holds", help),
                _ => Some(()),
            };
        }
        if let Some(absent) = fields.optional("absent", Cursor::flag) {
            fields.forbid("count", "cannot stand beside `absent`");
            if absent {
                let reason = "cannot hold of an object that is absent; for \"none like this\", use `count: 0`";
                given
                    .iter()
                    .map(|(key, _)| *key)
                    .chain(["as"])
                    .for_each(|key| fields.forbid(key, reason));
                count = Some(Bounds::exactly(0));
            } else if given.is_empty() {
                count = Some(Bounds { min: 1, max: None });
            }
        }
        let says_something = ["count", "absent", "as"].iter().any(|key| fields.get(key).is_some());
        if given.is_empty() && !says_something && !fields.has_unknown_keys() {
            let help =
                "add a check such as `ready: true` or `match`; `absent: false` asks that it exists";
            return fields.cursor.advise("this expectation checks nothing", help);
        }
        Some(Expectation {
            subject: subject?,
            count,
            checks: checks.into_iter().collect::<Option<_>>()?,
        })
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
        key: &str,
        at: Cursor<'_>,
        subject: Option<&Subject>,
        is_forbidden: bool,
    ) -> Option<Check> {
        let kind = subject.and_then(|subject| self.kind(&subject.kind));
        let built_in = kind.as_ref().filter(|kind| shape::is_built_in(kind));
        let only = |allowed: &[ResourceId]| {
            subject.map_or(Some(()), |subject| self.require_kind(at, subject, key, allowed))
        };
        if !matches!(key, "match" | "phase" | "ready" | "status" | "event") {
            only(&[ResourceId::PODS])?;
        }
        match key {
            "match" => {
                let partial = partial(at)?;
                doubts::unkept_names(at, &self.kept.borrow());
                kind.iter().for_each(|kind| shape::check_partial(at, kind));
                let given = at.get("status").and_then(|status| status.get("phase"));
                if let Some((kind, at)) = built_in.zip(given).filter(|(_, at)| !at.node.is_null()) {
                    phase(at, Some(&kind.id));
                }
                Some(Check::Match(partial))
            }
            "phase" => {
                built_in.map_or(Some(()), |_| only(&PHASES.map(|(id, _)| id)))?;
                phase(at, kind.as_ref().map(|kind| &kind.id)).map(Check::Phase)
            }
            "ready" => {
                built_in.map_or(Some(()), |_| only(&[ResourceId::PODS, ResourceId::NODES]))?;
                at.flag().map(Check::Ready)
            }
            "status" => {
                only(&crate::expect::WITH_STATUS_COLUMN)?;
                let status = at.text()?;
                if let Some(kind) = built_in {
                    doubts::misspelt_status(at, &kind.name, &status, is_forbidden);
                }
                Some(Check::Status(status))
            }
            "restarts" => bounds(at).map(Check::Restarts),
            "node" => self.node_name(at).map(Check::Node),
            "event" => event(at),
            "logs" => logs(at),
            _ => {
                let partial = view(at, key, self.registry.view(key)?)?;
                Some(Check::View { key: key.to_owned(), partial })
            }
        }
    }
}

fn partial(at: Cursor<'_>) -> Option<Value> {
    match &at.node.content {
        Content::Map(entries) if entries.is_empty() => at.wrong("an empty mapping checks nothing"),
        Content::Map(_) => Some(at.json()),
        _ => at.expected("a partial object"),
    }
}

fn view(at: Cursor<'_>, key: &str, view: View) -> Option<Value> {
    let names: Vec<_> = view.fields.iter().map(|(name, _)| *name).collect();
    let what = format!("`{key}`");
    let fields = at.fields(&what, &names)?;
    for (name, choices) in view.fields.iter().filter(|(_, choices)| !choices().is_empty()) {
        fields.optional(name, |at| at.word(&format!("a `{name}` of {what}"), choices()));
    }
    if key == "diagnosis" {
        fields.optional("container", diagnosed_container);
    }
    partial(at)
}

/// `{name, role}` or one of them, or null for a cause that lies in no container.
fn diagnosed_container(at: Cursor<'_>) -> Option<()> {
    if !at.node.is_null() {
        let fields = at.fields("a container's `name` and `role`", &["name", "role"])?;
        fields.optional("name", Cursor::text);
        fields.optional("role", |at| at.word("a container's role", crate::views::ROLES()));
    }
    Some(())
}

fn phase(at: Cursor<'_>, resource: Option<&ResourceId>) -> Option<String> {
    let Some((id, phases)) = PHASES.into_iter().find(|(id, _)| Some(id) == resource) else {
        return at.text();
    };
    at.word(&format!("a phase that {} have", id.plural()), phases)
}

/// `3`, or `{min, max}`.
fn bounds(at: Cursor<'_>) -> Option<Bounds> {
    if !at.is_map() {
        return at.between("a count", 0, u64::MAX).map(Bounds::exactly);
    }
    let fields = at.fields("a range", &["min", "max"])?;
    let end = |key| fields.get(key).map_or(Some(None), |at| at.whole().map(Some));
    let (min, max) = (end("min"), end("max"));
    match (min?.unwrap_or(0), max?) {
        (0, None) if !fields.has_unknown_keys() => {
            at.wrong("every number lies in this range, so it checks nothing")
        }
        (min, Some(max)) if max < min => at.wrong("`max` is less than `min`"),
        (min, max) => Some(Bounds { min, max }),
    }
}

fn event(at: Cursor<'_>) -> Option<Check> {
    let fields = at.fields("`event`", &["reason", "message"])?;
    if fields.get("reason").or(fields.get("message")).is_none() {
        return fields.lacks("`reason` or `message`");
    }
    let text = |key| fields.optional(key, Cursor::text);
    Some(Check::Event { reason: text("reason"), message: text("message") })
}

/// A glob, or `{line, container, previous}`.
fn logs(at: Cursor<'_>) -> Option<Check> {
    if !at.is_map() {
        return Some(Check::Logs { line: at.text()?, container: None, previous: false });
    }
    let fields = at.fields("`logs`", &["line", "container", "previous"])?;
    Some(Check::Logs {
        container: fields.optional("container", Cursor::text),
        previous: fields.or_default("previous", Cursor::flag),
        line: fields.required("line", Cursor::text)?,
    })
}
