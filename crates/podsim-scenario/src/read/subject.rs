//! Reads references to objects: `pod/web`, or a kind with a selector.

use podsim_apiserver::ResourceId;

use super::Reader;
use super::cursor::{Cursor, Fields};
use crate::diagnostic::alternatives;
use crate::kinds::Kind;
use crate::{Subject, Which};

/// The keys that say which objects are meant.
pub(super) const KEYS: [&str; 4] = ["object", "kind", "selector", "namespace"];

impl Reader<'_> {
    /// `object`, or `kind` with `selector` and `limit`.
    pub(super) fn subject(&self, fields: &Fields<'_>) -> Option<Subject> {
        let namespace = fields.optional("namespace", Cursor::text);
        if let Some(object) = fields.get("object") {
            for key in ["kind", "selector", "limit"] {
                fields.forbid(key, "picks a set, and cannot stand beside `object`");
            }
            if namespace.as_deref() == Some("*") {
                fields.forbid("namespace", "must name one namespace beside `object`");
            }
            return Some(Subject { namespace, ..self.reference(object)? });
        }
        let selector = fields.or_default("selector", selector);
        let limit = fields.optional("limit", |at| at.between("a limit", 1, u64::MAX));
        let kind =
            self.kind_name(fields.get("kind").or_else(|| fields.lacks("`object` or `kind`"))?)?;
        Some(Subject { kind, namespace, which: Which::Selected { selector, limit } })
    }

    /// `kind/name`.
    pub(super) fn reference(&self, at: Cursor<'_>) -> Option<Subject> {
        let text = at.text()?;
        let Some((kind, name)) = text.split_once('/') else {
            return at.advise(
                format!("`{text}` does not say its kind"),
                format!("write `kind/name`, such as `pod/{text}`"),
            );
        };
        if name.is_empty() || name.contains(['/', '*', ' ']) {
            return at.advise(
                format!("`{name}` is not a name"),
                "for several objects, use `kind` and `selector`",
            );
        }
        self.check_kind(at, kind)?;
        self.check_kept(at, name)?;
        Some(Subject::named(kind, name))
    }

    /// `NAME` or `node/NAME`.
    pub(super) fn node_name(&self, at: Cursor<'_>) -> Option<String> {
        let text = at.text()?;
        let name = match text.split_once('/') {
            Some((kind, name))
                if self.kind(kind).is_some_and(|kind| kind.is(&ResourceId::NODES)) =>
            {
                name
            }
            None if !text.is_empty() => &text,
            _ => return at.expected("a node's name"),
        };
        self.check_kept(at, name)?;
        Some(name.to_owned())
    }

    /// A kind, by any of its names.
    pub(crate) fn kind_name(&self, at: Cursor<'_>) -> Option<String> {
        let word = at.text()?;
        self.check_kind(at, &word).map(|()| word)
    }

    /// The kind that `word` means, if that can be known before the run.
    pub(crate) fn kind(&self, word: &str) -> Option<Kind> {
        self.kinds.borrow().find(word).cloned()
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
        at.advise(format!("unknown kind `{word}`"), self.kinds.borrow().advice(word))
    }

    fn check_kept(&self, at: Cursor<'_>, name: &str) -> Option<()> {
        let Some(variable) = crate::words::kept_name(name) else { return Some(()) };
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

fn selector(at: Cursor<'_>) -> Option<podsim_kube::Selector> {
    if at.is_map() {
        return at.advise(
            "a selector is a string, as for `kubectl -l`",
            "write it like `app=web,tier!=cache`",
        );
    }
    at.parsed("a valid selector")
}
