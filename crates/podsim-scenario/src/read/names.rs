//! Checks the names in a scenario against what it has declared: kinds, controllers and kept names.

use podsim_apiserver::ResourceId;
use podsim_story::{form::Form, kept_name};
use serde_json::Value;

use super::{Cursor, Reader};
use crate::Subject;
use crate::kinds::Kind;
use podsim_kube::alternatives;

impl Reader<'_> {
    /// What a text of this form stands for. An unknown name is noted, and still comes back.
    pub(super) fn text_in_form(&self, at: Cursor<'_>, form: Form, text: &str) -> Option<Value> {
        let value = form.read(text).map_err(|why| at.file.note_invalid(at.node.place, why)).ok()?;
        match (form, text.split_once('/')) {
            _ if self.takes_any_name => None,
            (Form::Reference, Some((kind, name))) => {
                self.check_kind(at, kind).and_then(|()| self.check_kept(at, name))
            }
            (Form::KindName, _) => self.check_kind(at, text),
            (Form::ControllerName, _) => self.check_controller(at, text),
            (Form::NodeName, _) => return self.node_name(at, text).map(Value::from),
            _ => None,
        };
        Some(value)
    }

    /// `NAME` or `node/NAME`.
    fn node_name<'t>(&self, at: Cursor<'_>, text: &'t str) -> Option<&'t str> {
        let is_node = |word| self.kind(word).is_some_and(|kind| kind.id == ResourceId::NODES);
        let name = match text.split_once('/') {
            Some((kind, name)) if is_node(kind) => name,
            None if !text.is_empty() => text,
            _ => return at.expected("a node's name"),
        };
        self.check_kept(at, name).map(|()| name)
    }

    fn check_controller(&self, at: Cursor<'_>, name: &str) -> Option<()> {
        if self.controllers.iter().any(|listed| listed == name) {
            return Some(());
        }
        let help = match self.controllers.first() {
            _ if name == crate::registry::PROGRAM && !self.registry.has_a_program() => {
                super::controllers::GIVE_A_COMMAND.to_owned()
            }
            Some(_) => alternatives(name, self.controllers.iter().map(String::as_str)),
            None => "list it under `controllers`".to_owned(),
        };
        at.advise(format!("the scenario has no controller `{name}`"), help)
    }

    /// The kind that `word` means, if that can be known before the run.
    pub(crate) fn kind(&self, word: &str) -> Option<Kind> {
        let may_be_taken = self.may_meet_other_kinds() && !word.contains('.');
        self.kinds
            .borrow()
            .resolve(word)
            .filter(|it| !(may_be_taken && it.yields_its_names()))
            .cloned()
    }

    /// Notes a mistake if `subject` is known not to be of one of these kinds.
    pub(super) fn require_kind(
        &self,
        at: Cursor<'_>,
        subject: &Subject,
        what: &str,
        allowed: &[ResourceId],
    ) -> Option<()> {
        match self.kind(&subject.kind) {
            Some(kind) if !allowed.contains(&kind.id) => {
                let plurals: Vec<_> = allowed.iter().map(ResourceId::plural).collect();
                at.wrong(format!(
                    "`{what}` is for {}, not for {}",
                    plurals.join(", "),
                    kind.id.plural()
                ))
            }
            _ => Some(()),
        }
    }

    /// The code under test may declare kinds of its own.
    pub(super) fn may_meet_other_kinds(&self) -> bool {
        !self.controllers.is_empty()
    }

    fn check_kind(&self, at: Cursor<'_>, word: &str) -> Option<()> {
        if self.kind(word).is_some() || self.may_meet_other_kinds() || self.provoking.get() {
            return Some(());
        }
        at.advise(
            format!("unknown kind `{word}`"),
            crate::kinds::advice(&self.kinds.borrow(), word),
        )
    }

    fn check_kept(&self, at: Cursor<'_>, name: &str) -> Option<()> {
        let Some(variable) = kept_name(name) else { return Some(()) };
        let kept = self.kept.borrow();
        if kept.contains(variable) {
            return Some(());
        }
        let help = match kept.first() {
            Some(_) => alternatives(variable, kept.iter().map(String::as_str)),
            None => format!(
                "add `as: {variable}` to an earlier `expect`; invariants cannot use kept names"
            ),
        };
        at.advise(format!("no earlier step keeps the name `{variable}`"), help)
    }
}
