//! Reads the steps, the nodes and the faults, and checks what their schema cannot say.

use std::collections::BTreeSet;

use podsim_apiserver::ResourceId;
use podsim_story::faults::Effect;
use podsim_story::{Fault, Faults, NodeGroup, NodeSpec, schema};

use super::{Cursor, Reader, shape};
use crate::scenario::StepPlaces;
use crate::{Action, Patch, PatchType, Step, Subject};

const ROLLED_OUT: [ResourceId; 3] =
    [ResourceId::DEPLOYMENTS, ResourceId::STATEFUL_SETS, ResourceId::DAEMON_SETS];

pub(super) fn verbs() -> Vec<&'static str> {
    schema::keys_under(schema::of::<Step>(), "oneOf")
}

impl Reader<'_> {
    pub(super) fn steps(&self, at: Cursor<'_>) -> Option<(Vec<Step>, Vec<StepPlaces>)> {
        let steps = at.list(|at| self.step(at));
        self.provoking.set(false);
        let steps = steps?;
        if steps.is_empty() {
            return at.wrong("a scenario needs at least one step");
        }
        Some(steps.into_iter().unzip())
    }

    fn step(&self, at: Cursor<'_>) -> Option<(Step, StepPlaces)> {
        self.provoking.set(at.get("refused").is_some_and(|it| it.node.to_json() != false));
        let step = self.read_except::<Step>(at, &["apply", "addNode"]);
        let verbs = verbs().into_iter().filter_map(|verb| at.node.entry(verb));
        let verb = verbs.min_by_key(|entry| entry.place)?;
        let body = at.file.cursor(&verb.value);
        let mut places = StepPlaces { verb: at.file.origin(verb.place), manifests: Vec::new() };
        let step = step.and_then(|mut step| {
            match &mut step.action {
                Action::Apply(objects) => (*objects, places.manifests) = self.manifests(body)?,
                Action::AddNode(nodes) => *nodes = self.nodes(body)?,
                action => self.check_action(action, &verb.key, body)?,
            }
            Some(step)
        });
        // Even a wrong step keeps its name, so that those which use it are not blamed too.
        let kept =
            body.get("as").filter(|it| verb.key == "expect" && !it.is_map() && !it.is_list());
        self.kept.borrow_mut().extend(kept.and_then(Cursor::text));
        Some((step?, places))
    }

    fn check_action(&self, action: &Action, verb: &str, at: Cursor<'_>) -> Option<()> {
        check_namespace(at);
        let pods = match action {
            Action::Expect(expect) => {
                return self.check_expectation(&expect.expectation, at, false);
            }
            Action::Patch { subject, patch } => return self.check_patch(subject, patch, at),
            Action::Undo { subject, .. } => {
                return self.require_kind(at, subject, verb, &ROLLED_OUT);
            }
            Action::Evict(subject) => subject,
            Action::Kill(process)
            | Action::Exec { process, .. }
            | Action::FailProbe { process, .. }
            | Action::PassProbe { process, .. } => &process.subject,
            _ => return Some(()),
        };
        self.require_kind(at, pods, verb, &[ResourceId::PODS])
    }

    fn check_patch(&self, subject: &Subject, patch: &Patch, at: Cursor<'_>) -> Option<()> {
        let with = at.get("with")?;
        let has_wrong_type = patch.patch_type == PatchType::Strategic
            && at.get("type").is_some_and(|it| it.node.as_str() != Some("strategic"));
        match patch.patch_type {
            _ if has_wrong_type => return None,
            PatchType::Json if !with.is_list() => return with.expected("a list of operations"),
            PatchType::Json => {}
            _ if with.is_list() => {
                return with.advise("a list of operations is a JSON patch", "add `type: json`");
            }
            _ if !with.is_map() => return with.expected("a partial object"),
            _ => {}
        }
        let Some(kind) = self.kind(&subject.kind) else { return Some(()) };
        if kind.id == ResourceId::CUSTOM_RESOURCE_DEFINITIONS {
            // From here on, only the run knows the schemas.
            self.definitions.take();
        }
        let is_whole_object = patch.subresource.as_deref().is_none_or(|name| name == "status");
        if with.is_map() && is_whole_object && !self.provoking.get() {
            shape::check(with, &kind.api_version, &kind.kind);
        }
        Some(())
    }

    /// The nodes of a list, or of one entry, with each `count` expanded.
    pub(super) fn nodes(&self, at: Cursor<'_>) -> Option<Vec<NodeSpec>> {
        const MOST: usize = NodeGroup::MOST_NODES;
        let mut names = BTreeSet::new();
        let groups = at.one_or_more(|entry| {
            if names.len() > MOST {
                return None;
            }
            // `nodes: 3` is hardly meant as a name.
            if !entry.is_map() && entry.node.as_str().is_none() {
                return entry
                    .expected("a node's name, or a mapping such as `{name: node, count: 3}`");
            }
            let nodes = self.read::<NodeGroup>(entry)?.nodes();
            match nodes.iter().find(|node| !names.insert(node.name.clone())) {
                Some(node) => entry.wrong(format!("there is already a node `{}`", node.name)),
                None if names.len() > MOST => entry.wrong(format!("more than {MOST} nodes")),
                None => Some(nodes),
            }
        });
        Some(groups?.concat())
    }

    pub(super) fn faults(&self, at: Cursor<'_>) -> Option<Faults> {
        let scripted = at.one_or_more(|at| if at.is_map() { self.fault(at) } else { Some(()) });
        // serde would only say again, and less clearly, what is wrong with a scripted fault.
        let all = self.walk().value(at, schema::of::<Faults>(), "faults");
        super::deserialize(at, scripted.and(all)?)
    }

    fn fault(&self, at: Cursor<'_>) -> Option<()> {
        let fault = self.read::<Fault>(at)?;
        let kind = fault.fault_kind();
        let pointless: &[&str] = match fault.effect {
            Effect::Cluster(_) => &["controller", "verb", "kind", "subresource"],
            Effect::ClockSkew(_) => &["verb", "kind", "subresource", "name"],
            Effect::SlowComponent(_) => &["controller", "verb", "kind", "subresource", "name"],
            _ => &[],
        };
        if !pointless.is_empty() {
            for key in pointless {
                at.forbid(key, &format!("cannot stand beside `{kind}`, which strikes no request"));
            }
        } else if let Some(verb) = fault.verb.filter(|verb| !fault.effect.can_strike(*verb)) {
            return at.get("verb")?.wrong(format!("this `{kind}` can never strike a {verb}"));
        }
        Some(())
    }
}

/// Notes `namespace: "*"` in a subject that is one object.
pub(super) fn check_namespace(at: Cursor<'_>) {
    if at.get("object").and(at.get("namespace")).is_some_and(|it| it.node.as_str() == Some("*")) {
        at.forbid("namespace", "must name one namespace beside `object`");
    }
}
