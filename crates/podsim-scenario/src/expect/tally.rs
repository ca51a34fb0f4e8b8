//! Keeps count of the objects that pass an expectation. A write costs one look, at its own object.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{Change, ChangeKind, Object, ResourceId};

use super::inspect::{Inspection, Parsed};
use super::{EventNote, Seen};
use crate::Evidence;
use crate::kinds::Kind;
use crate::{Bounds, Check, Expectation, Registry, Subject, Which};

/// How many objects stay parsed between two looks at the clock. A parsed pod takes some 20 kB.
const MOST_PARSED: usize = 500;

/// All that a check may look at.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub objects: &'a Seen,
    pub registry: &'a Registry,
    pub now: Timestamp,
}

/// A subject whose kind and namespace have been worked out.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub kind: Kind,
    /// Empty for a kind without namespaces, and `None` for all namespaces.
    pub namespace: Option<String>,
    pub which: Which,
}

impl Scope {
    pub fn new(subject: &Subject, kind: &Kind, default_namespace: &str) -> Self {
        let namespace = if kind.namespaced {
            subject.namespace.as_deref().unwrap_or(default_namespace)
        } else {
            ""
        };
        let namespace = (namespace != "*").then(|| namespace.to_owned());
        Self { kind: kind.clone(), namespace, which: subject.which.clone() }
    }

    /// The objects, the first created first.
    pub fn members<'a>(&self, objects: &'a Seen) -> Vec<&'a Arc<Object>> {
        if let (Which::Named(name), Some(namespace)) = (&self.which, &self.namespace) {
            return objects.get(&self.kind.stored_as, namespace, name).into_iter().collect();
        }
        let mut members = self.neighbours(objects);
        members.retain(|object| self.includes(object));
        members
    }

    /// The objects of its kind and namespace, whatever their names and labels.
    fn neighbours<'a>(&self, objects: &'a Seen) -> Vec<&'a Arc<Object>> {
        objects.list(&self.kind.stored_as, self.namespace.as_deref())
    }

    pub fn includes(&self, object: &Object) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| *namespace == object.meta.namespace)
            && match &self.which {
                Which::Named(name) => *name == object.meta.name,
                Which::Selected { selector, .. } => selector.matches(&object.meta.labels),
            }
    }
}

/// An expectation, with its verdict on each object.
pub(crate) struct Tally {
    expectation: Expectation,
    /// `None` until the cluster knows the subject's kind.
    scope: Option<Scope>,
    /// These four are by uid.
    passing: BTreeSet<String>,
    failing: BTreeSet<String>,
    logs: BTreeMap<String, String>,
    parsed: BTreeMap<String, Parsed>,
}

impl Tally {
    pub fn new(expectation: Expectation) -> Self {
        Self {
            expectation,
            scope: None,
            passing: BTreeSet::new(),
            failing: BTreeSet::new(),
            logs: BTreeMap::new(),
            parsed: BTreeMap::new(),
        }
    }

    pub fn subject(&self) -> &Subject {
        &self.expectation.subject
    }

    pub fn scope(&self) -> Option<&Scope> {
        self.scope.as_ref()
    }

    /// Starts counting, now that the kind is known.
    pub fn bind(&mut self, scope: Scope, scene: Scene<'_>) {
        self.scope = Some(scope);
        self.passing.clear();
        self.failing.clear();
        self.recount(scene);
    }

    /// Looks at every object again, when nothing has changed but the time.
    pub fn tick(&mut self, scene: Scene<'_>) {
        for object in self.members(scene) {
            let parsed = self.parsed.remove(&object.meta.uid).unwrap_or_default();
            self.judge_parsed(object, &parsed, scene);
            if self.parsed.len() < MOST_PARSED {
                self.parsed.insert(object.meta.uid.clone(), parsed);
            }
        }
    }

    fn recount(&mut self, scene: Scene<'_>) {
        self.members(scene).into_iter().for_each(|object| self.judge(object, scene));
    }

    /// Looks at what one write may have changed. The scene already shows that write.
    pub fn observe(&mut self, change: &Change, event: Option<&EventNote>, scene: Scene<'_>) {
        let Some(scope) = &self.scope else { return };
        let object = &change.object;
        if object.resource == scope.kind.stored_as {
            if change.kind != ChangeKind::Deleted && scope.includes(object) {
                self.judge(object, scene);
            } else {
                self.forget(&object.meta.uid);
            }
        } else if let Some(event) = event
            .filter(|_| self.has(|check| matches!(check, Check::Event { .. } | Check::View { .. })))
        {
            let about = &event.fields.involved_object;
            let namespace = if scope.kind.namespaced { &about.namespace } else { "" };
            if let Some(object) = scene
                .objects
                .get(&scope.kind.stored_as, namespace, &about.name)
                .filter(|it| scope.includes(it))
            {
                self.judge(object, scene);
            }
        } else if object.resource == ResourceId::NODES
            && self.has(|check| matches!(check, Check::View { .. }))
        {
            self.recount(scene);
        }
    }

    /// Whether the verdict can change with no write at all.
    pub fn changes_with_time(&self) -> bool {
        self.has(|check| matches!(check, Check::View { .. } | Check::Logs { .. }))
    }

    /// The container whose log a check asks about, and whether it is that of the run before.
    pub fn wanted_log(&self) -> Option<(Option<String>, bool)> {
        self.expectation.checks.iter().find_map(|check| match check {
            Check::Logs { container, previous, .. } => Some((container.clone(), *previous)),
            _ => None,
        })
    }

    /// Takes in a pod's log, or that it has none.
    pub fn set_log(&mut self, pod: &Object, log: Option<String>, scene: Scene<'_>) {
        self.logs.remove(&pod.meta.uid);
        self.logs.extend(log.map(|log| (pod.meta.uid.clone(), log)));
        self.judge(pod, scene);
    }

    pub fn counts(&self, object: &Object) -> bool {
        self.passing.contains(&object.meta.uid) || self.failing.contains(&object.meta.uid)
    }

    pub fn is_empty(&self) -> bool {
        self.passing.is_empty() && self.failing.is_empty()
    }

    pub fn holds(&self) -> bool {
        self.scope.is_some()
            && match self.expectation.count {
                Some(count) => count.contains(self.passing.len() as u64),
                None => !self.passing.is_empty() && self.failing.is_empty(),
            }
    }

    pub fn members<'a>(&self, scene: Scene<'a>) -> Vec<&'a Arc<Object>> {
        self.scope.as_ref().map(|scope| scope.members(scene.objects)).unwrap_or_default()
    }

    /// The objects that pass, the first created first.
    pub fn passing<'a>(&self, scene: Scene<'a>) -> Vec<&'a Arc<Object>> {
        let mut members = self.members(scene);
        members.retain(|object| self.passing.contains(&object.meta.uid));
        members
    }

    fn has(&self, wanted: impl Fn(&Check) -> bool) -> bool {
        self.expectation.checks.iter().any(wanted)
    }

    fn inspect<'a>(
        &'a self,
        object: &'a Object,
        parsed: &'a Parsed,
        scene: Scene<'a>,
    ) -> Inspection<'a> {
        let log = self.logs.get(&object.meta.uid).map(String::as_str);
        Inspection { object, scene, log, parsed }
    }

    fn judge(&mut self, object: &Object, scene: Scene<'_>) {
        self.parsed.remove(&object.meta.uid);
        self.judge_parsed(object, &Parsed::default(), scene);
    }

    fn judge_parsed(&mut self, object: &Object, parsed: &Parsed, scene: Scene<'_>) {
        let inspection = self.inspect(object, parsed, scene);
        let passes = self.expectation.checks.iter().all(|check| inspection.passes(check));
        let (to, from) = if passes {
            (&mut self.passing, &mut self.failing)
        } else {
            (&mut self.failing, &mut self.passing)
        };
        if !to.contains(&object.meta.uid) {
            from.remove(&object.meta.uid);
            to.insert(object.meta.uid.clone());
        }
    }

    fn forget(&mut self, uid: &str) {
        self.passing.remove(uid);
        self.failing.remove(uid);
        self.logs.remove(uid);
        self.parsed.remove(uid);
    }

    /// What is there now, and the object that best shows why the verdict is what it is.
    pub fn explain<'a>(&self, scene: Scene<'a>) -> (Evidence, Option<&'a Arc<Object>>) {
        let Some(scope) = &self.scope else {
            return (
                Evidence::titled(format!("the cluster has no kind `{}`", self.subject().kind)),
                None,
            );
        };
        if self.is_empty() {
            let others = scope.neighbours(scene.objects);
            let title = format!(
                "found no {}{}",
                self.subject(),
                if others.is_empty() { "" } else { "; of that kind there is:" }
            );
            return (Evidence::new(title, described(&others, true)), None);
        }
        let (passing, total) = (self.passing.len(), self.passing.len() + self.failing.len());
        let wanted = self.expectation.count.unwrap_or(Bounds::exactly(total as u64));
        let score = match (&scope.which, self.expectation.checks.is_empty()) {
            (Which::Named(_), _) => String::new(),
            (_, true) => format!("found {total}, expected {wanted}"),
            (_, false) => format!("{passing} of {total} match, expected {wanted}"),
        };
        let closest = self.closest(scene).filter(|_| (passing as u64) < wanted.min);
        if let Some((object, differences)) = closest {
            let name = crate::timeline::reference(object);
            let title = if score.is_empty() {
                format!("{name} differs:")
            } else {
                format!("{score}; the closest other is {name}:")
            };
            return (Evidence::new(title, differences), Some(object));
        }
        let matching = self.passing(scene);
        let title = if score.is_empty() || self.holds() {
            "found:".to_owned()
        } else {
            format!("{score}:")
        };
        (Evidence::new(title, described(&matching, false)), matching.last().copied())
    }

    fn closest<'a>(&self, scene: Scene<'a>) -> Option<(&'a Arc<Object>, Vec<String>)> {
        let differences = |object: &'a Arc<Object>| {
            let parsed = Parsed::default();
            let inspection = self.inspect(object, &parsed, scene);
            (
                object,
                self.expectation
                    .checks
                    .iter()
                    .flat_map(|check| inspection.differences(check))
                    .collect::<Vec<_>>(),
            )
        };
        let failing = self
            .members(scene)
            .into_iter()
            .filter(|object| self.failing.contains(&object.meta.uid));
        failing.map(differences).min_by_key(|(_, lines)| lines.len())
    }
}

/// A line for each of the first few objects.
fn described(objects: &[&Arc<Object>], with_labels: bool) -> Vec<String> {
    const MOST: usize = 6;
    let line = |object: &&Arc<Object>| {
        let mut line = crate::timeline::reference(object);
        if with_labels {
            line.extend(object.meta.labels.iter().map(|(key, value)| format!(" {key}={value}")));
        }
        if object.meta.is_terminating() {
            line.push_str(" (terminating)");
        }
        line
    };
    let more = objects
        .len()
        .checked_sub(MOST)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    objects.iter().take(MOST).map(line).chain(more).collect()
}
