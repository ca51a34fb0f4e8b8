//! Reads the steps.

use podsim_apiserver::ResourceId;
use podsim_kube::yaml::Content;

use super::cursor::{Cursor, Fields};
use super::{Reader, cluster, shape, subject};
use crate::words::{CASCADES, PATCH_TYPES, PROBES};
use crate::{Action, Deletion, KeyChanges, Patch, PatchType, Refused, Step, Subject};

pub(super) const VERBS: [&str; 27] = [
    "apply",
    "expect",
    "wait",
    "patch",
    "setImage",
    "label",
    "annotate",
    "scale",
    "undo",
    "delete",
    "evict",
    "exec",
    "kill",
    "failProbe",
    "passProbe",
    "cordon",
    "uncordon",
    "drain",
    "taint",
    "stopNode",
    "startNode",
    "addNode",
    "removeNode",
    "crash",
    "restart",
    "hold",
    "release",
];

const ROLLED_OUT: [ResourceId; 3] =
    [ResourceId::DEPLOYMENTS, ResourceId::STATEFUL_SETS, ResourceId::DAEMON_SETS];

impl Reader<'_> {
    pub(super) fn steps(&self, at: Cursor<'_>) -> Option<Vec<Step>> {
        let steps = at.list(|at| self.step(at))?;
        if steps.is_empty() { at.wrong("a scenario needs at least one step") } else { Some(steps) }
    }

    fn step(&self, at: Cursor<'_>) -> Option<Step> {
        let fields = at.fields("a step", &[&VERBS[..], &["refused", "serverSide"]].concat())?;
        let refused = fields.or_default("refused", refused);
        self.provoking.set(fields.get("refused").is_some() && refused != Refused::No);
        let Content::Map(entries) = &at.node.content else { return None };
        let mut verbs: Vec<_> =
            entries.iter().filter(|entry| VERBS.contains(&entry.key.as_str())).collect();
        verbs.sort_by_key(|entry| entry.place);
        let (first, others) =
            verbs.split_first().or_else(|| fields.lacks("a verb, such as `apply` or `expect`"))?;
        let verb = first.key.as_str();
        for other in others {
            fields.forbid(
                &other.key,
                &format!("is a second verb beside `{verb}`; start a new step with `- `"),
            );
        }
        if verb != "apply" {
            fields.forbid("serverSide", "goes only with `apply`");
        }
        if matches!(verb, "wait" | "expect") {
            fields.forbid(
                "refused",
                &format!("cannot go with `{verb}`, which asks nothing of the cluster"),
            );
        }
        let action = self.action(verb, at.file.cursor(&first.value), &fields)?;
        Some(Step { action, refused, origin: at.file.origin(first.place) })
    }

    fn action(&self, verb: &str, at: Cursor<'_>, step: &Fields<'_>) -> Option<Action> {
        match verb {
            "apply" => {
                let server_side = step.or_default("serverSide", Cursor::flag);
                Some(Action::Apply { manifests: self.manifests(at)?, server_side })
            }
            "expect" => self.expect(at).map(Action::Expect),
            "wait" if at.is_map() => at
                .fields("`wait`", &["until"])?
                .required("until", Cursor::duration)
                .map(Action::WaitUntil),
            "wait" => at.duration().map(Action::Wait),
            "patch" => self.patch(at),
            "setImage" => self.set_image(at),
            "label" => self
                .relabel(at, "`label`")
                .map(|(subject, changes)| Action::Label(subject, changes)),
            "annotate" => self
                .relabel(at, "`annotate`")
                .map(|(subject, changes)| Action::Annotate(subject, changes)),
            "scale" => self.scale(at),
            "undo" => self.undo(at),
            "delete" => self.delete(at),
            "evict" | "exec" | "kill" | "failProbe" | "passProbe" => self.on_pods(verb, at),
            "cordon" => self.node_name(at).map(Action::Cordon),
            "uncordon" => self.node_name(at).map(Action::Uncordon),
            "drain" => self.drain(at),
            "taint" => self.taint(at),
            "stopNode" => self.node_name(at).map(Action::StopNode),
            "startNode" => self.node_name(at).map(Action::StartNode),
            "addNode" => cluster::nodes(at).map(Action::AddNodes),
            "removeNode" => self.node_name(at).map(Action::RemoveNode),
            "crash" => self.controller_name(at).map(Action::Crash),
            "restart" => self.controller_name(at).map(Action::Restart),
            "hold" => {
                self.watch(at, "`hold`").map(|(controller, kind)| Action::Hold { controller, kind })
            }
            _ => self
                .watch(at, "`release`")
                .map(|(controller, kind)| Action::Release { controller, kind }),
        }
    }

    /// A mapping with a subject and these keys. The subject is `None` if it is wrong.
    fn acting<'a>(
        &self,
        at: Cursor<'a>,
        what: &'a str,
        keys: &[&str],
    ) -> Option<(Option<Subject>, Fields<'a>)> {
        let fields = at.fields(what, &[&subject::KEYS[..], &["limit"], keys].concat())?;
        Some((self.subject(&fields), fields))
    }

    fn patch(&self, at: Cursor<'_>) -> Option<Action> {
        let (subject, fields) = self.acting(at, "`patch`", &["with", "type", "subresource"])?;
        let subresource = fields.optional("subresource", Cursor::text);
        let patch_type = match fields.get("type") {
            Some(at) => at.choice("a type of patch", PATCH_TYPES)?,
            None => PatchType::default(),
        };
        let with = fields.required("with", |with| match patch_type {
            PatchType::Json if !with.is_list() => with.expected("a list of operations"),
            PatchType::Strategic | PatchType::Merge if with.is_list() => {
                with.advise("a list of operations is a JSON patch", "add `type: json`")
            }
            PatchType::Strategic | PatchType::Merge if !with.is_map() => {
                with.expected("a partial object")
            }
            _ => Some(with),
        })?;
        let subject = subject?;
        if self
            .kind(&subject.kind)
            .is_some_and(|it| it.is(&ResourceId::CUSTOM_RESOURCE_DEFINITIONS))
        {
            // From here on, only the run knows the schemas.
            self.definitions.take();
        }
        let whole_object =
            with.is_map() && subresource.as_deref().is_none_or(|name| name == "status");
        if let Some(kind) =
            self.kind(&subject.kind).filter(|_| whole_object && !self.provoking.get())
        {
            shape::check(with, &kind.api_version(), &kind.name);
        }
        Some(Action::Patch(subject, Patch { body: with.json(), patch_type, subresource }))
    }

    fn set_image(&self, at: Cursor<'_>) -> Option<Action> {
        let (subject, fields) = self.acting(at, "`setImage`", &["container", "image"])?;
        let container = fields.optional("container", Cursor::text);
        let image = fields.required("image", Cursor::text)?;
        Some(Action::SetImage { subject: subject?, container, image })
    }

    fn relabel(&self, at: Cursor<'_>, what: &str) -> Option<(Subject, KeyChanges)> {
        let (subject, fields) = self.acting(at, what, &["set", "remove"])?;
        if fields.get("set").or(fields.get("remove")).is_none() {
            return fields.lacks("`set` or `remove`");
        }
        let mut changes = fields.or_default("set", |at| at.map(|value| value.text().map(Some)));
        let removed = fields.or_default("remove", |at| at.one_or_more(Cursor::text));
        changes.extend(removed.into_iter().map(|key| (key, None)));
        Some((subject?, changes))
    }

    fn scale(&self, at: Cursor<'_>) -> Option<Action> {
        let (subject, fields) = self.acting(at, "`scale`", &["replicas"])?;
        let replicas = fields
            .required("replicas", |at| at.between("a number of replicas", 0, i32::MAX as u64))?;
        Some(Action::Scale { subject: subject?, replicas })
    }

    fn undo(&self, at: Cursor<'_>) -> Option<Action> {
        let (subject, to_revision) = if at.is_map() {
            let (subject, fields) = self.acting(at, "`undo`", &["toRevision"])?;
            (subject, fields.optional("toRevision", |at| at.between("a revision", 1, u64::MAX)))
        } else {
            (self.reference(at), None)
        };
        let subject = subject?;
        self.require_kind(at, &subject, "undo", &ROLLED_OUT)?;
        Some(Action::Undo { subject, to_revision })
    }

    fn delete(&self, at: Cursor<'_>) -> Option<Action> {
        if !at.is_map() {
            return Some(Action::Delete(self.reference(at)?, Deletion::default()));
        }
        let (subject, fields) =
            self.acting(at, "`delete`", &["gracePeriod", "force", "cascade"])?;
        let deletion = Deletion {
            grace_period: fields.optional("gracePeriod", Cursor::duration),
            force: fields.or_default("force", Cursor::flag),
            cascade: fields.or_default("cascade", |at| at.choice("a way to cascade", CASCADES)),
        };
        Some(Action::Delete(subject?, deletion))
    }

    /// The steps that act on pods alone.
    fn on_pods(&self, verb: &str, at: Cursor<'_>) -> Option<Action> {
        let pods = |subject: Option<Subject>| {
            subject.filter(|subject| {
                self.require_kind(at, subject, verb, &[ResourceId::PODS]).is_some()
            })
        };
        let keys: &[&str] = match verb {
            "evict" if !at.is_map() => return pods(self.reference(at)).map(Action::Evict),
            "kill" if !at.is_map() => {
                return Some(Action::Kill { subject: pods(self.reference(at))?, container: None });
            }
            "evict" => &[],
            "kill" => &["container"],
            "exec" => &["container", "command"],
            _ => &["container", "probe"],
        };
        let what = format!("`{verb}`");
        let (subject, fields) = self.acting(at, &what, keys)?;
        let (subject, container) = (pods(subject), fields.optional("container", Cursor::text));
        Some(match verb {
            "evict" => Action::Evict(subject?),
            "kill" => Action::Kill { subject: subject?, container },
            "exec" => Action::Exec {
                command: fields.required("command", command)?,
                subject: subject?,
                container,
            },
            _ => Action::SetProbe {
                probe: fields.required("probe", |at| at.choice("a probe", PROBES))?,
                passing: verb == "passProbe",
                subject: subject?,
                container,
            },
        })
    }

    fn drain(&self, at: Cursor<'_>) -> Option<Action> {
        if !at.is_map() {
            return Some(Action::Drain {
                node: self.node_name(at)?,
                within: Action::DEFAULT_DRAIN_TIME,
            });
        }
        let fields = at.fields("`drain`", &["node", "within"])?;
        let within =
            fields.optional("within", Cursor::duration).unwrap_or(Action::DEFAULT_DRAIN_TIME);
        Some(Action::Drain { node: fields.required("node", |at| self.node_name(at))?, within })
    }

    fn taint(&self, at: Cursor<'_>) -> Option<Action> {
        let fields = at.fields("`taint`", &["node", "add", "remove"])?;
        let node = fields.required("node", |at| self.node_name(at));
        match (fields.get("add"), fields.get("remove")) {
            (Some(add), None) => Some(Action::Taint { taint: cluster::taint(add)?, node: node? }),
            (None, Some(remove)) => Some(Action::Untaint { key: remove.text()?, node: node? }),
            _ => fields.lacks("either `add` or `remove`"),
        }
    }

    /// A controller's watch of one kind, or of all.
    fn watch(&self, at: Cursor<'_>, what: &str) -> Option<(String, Option<String>)> {
        if !at.is_map() {
            return Some((self.controller_name(at)?, None));
        }
        let fields = at.fields(what, &["controller", "kind"])?;
        let kind = fields.optional("kind", |at| self.kind_name(at));
        Some((fields.required("controller", |at| self.controller_name(at))?, kind))
    }
}

fn refused(at: Cursor<'_>) -> Option<Refused> {
    match at.node.to_json() {
        serde_json::Value::Bool(refused) => Some(if refused { Refused::Yes } else { Refused::No }),
        serde_json::Value::Number(_) => at.between("a status code", 400, 599).map(Refused::With),
        word if word == "maybe" => Some(Refused::Maybe),
        _ => at.expected("`true`, `maybe`, or a status code such as `429`"),
    }
}

/// A list of words, or a line that is split as a shell would split it.
fn command(at: Cursor<'_>) -> Option<Vec<String>> {
    let words = if at.is_list() {
        at.list(Cursor::text)?
    } else {
        shlex::split(&at.text()?)
            .or_else(|| at.wrong("the command ends within a quote or an escape"))?
    };
    if words.is_empty() { at.wrong("the command is empty") } else { Some(words) }
}
