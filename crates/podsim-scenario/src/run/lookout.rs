//! Finds the checks that pass for want of anything to look at, as a misspelt one does.
//!
//! A sound scenario can look the same, since it may forbid something that rightly never comes. So
//! these are warnings. Only what the schema rules out is an error.

use std::collections::{BTreeMap, BTreeSet};

use podsim_apiserver::{Change, Object, ResourceId};
use serde_json::Value;

use crate::expect::{Scope, Seen, custom, partial};
use crate::timeline::reference;
use crate::{Action, Check, Diagnostic, Expectation, Invariant, Origin, Scenario, Which};

/// Shorter words are too often a letter apart by chance.
const SHORTEST_WORD: usize = 3;

/// Watches over one check that can pass with no object at all.
pub(super) struct Lookout<'a> {
    pub expectation: &'a Expectation,
    pub scope: Option<Scope>,
    origin: Origin,
    verb: &'static str,
    /// Whether it is meant for a subject that exists at some time, and not to forbid one.
    pub needs_its_subject: bool,
    has_met_its_subject: bool,
    has_met_its_namespace: bool,
    /// An object that it may have been meant for.
    lookalike: Option<String>,
    /// An object that would have broken it, had that spelt out its zeros.
    zero_left_out_by: Option<String>,
}

impl<'a> Lookout<'a> {
    pub fn all_of(scenario: &'a Scenario) -> Vec<Self> {
        let holds_of_nothing = |it: &Expectation| it.count.is_some_and(|count| count.min == 0);
        let says_more_than_absent = |it: &Expectation| {
            !it.checks.is_empty()
                || it.count.is_some_and(|it| it.min > 1 || it.max > Some(0) && it.min == 0)
        };
        let invariants = scenario.invariants.iter().enumerate().filter_map(|(index, invariant)| {
            let (verb, it) = match invariant {
                Invariant::Never(it) => ("never", it),
                Invariant::Always(it) if holds_of_nothing(it) => ("always", it),
                Invariant::Stays(it) if holds_of_nothing(it) => ("stays", it),
                _ => return None,
            };
            Some(Self::new(verb, it, scenario.places.invariant(index), says_more_than_absent(it)))
        });
        let steps = scenario.steps.iter().enumerate().filter_map(|(index, step)| {
            let Action::Expect(expect) = &step.action else { return None };
            let it = &expect.expectation;
            let (is_kept, is_picked) = match &it.subject.which {
                Which::Named(name) => (name.starts_with('$'), true),
                Which::Selected { selector, .. } => (false, !selector.is_empty()),
            };
            // With `for` it says that nothing comes, and without that something has gone.
            let needs_it = expect.lasting.is_zero() && (is_picked || !it.checks.is_empty());
            (holds_of_nothing(it) && !is_kept)
                .then(|| Self::new("expect", it, scenario.places.step(index), needs_it))
        });
        invariants.chain(steps).collect()
    }

    fn new(
        verb: &'static str,
        expectation: &'a Expectation,
        origin: Origin,
        needs_its_subject: bool,
    ) -> Self {
        Self {
            expectation,
            scope: None,
            origin,
            verb,
            needs_its_subject,
            has_met_its_subject: false,
            has_met_its_namespace: false,
            lookalike: None,
            zero_left_out_by: None,
        }
    }

    pub fn bind(&mut self, scope: Scope, objects: &Seen) {
        let existing =
            [&ResourceId::NAMESPACES, &scope.kind.stored_as].map(|kind| objects.list(kind, None));
        self.scope = Some(scope);
        existing.iter().flatten().for_each(|object| self.look_at(object));
    }

    pub fn observe(&mut self, change: &Change) {
        self.look_at(&change.object);
    }

    fn look_at(&mut self, object: &Object) {
        let Some(scope) = &self.scope else { return };
        self.has_met_its_namespace |= scope.namespace.as_ref().is_none_or(|wanted| {
            wanted.is_empty()
                || object.resource == ResourceId::NAMESPACES && *wanted == object.meta.name
        });
        if object.resource != scope.kind.stored_as {
            return;
        }
        if scope.includes(object) {
            self.has_met_its_subject = true;
            if self.zero_left_out_by.is_none() && self.misses_only_for_a_zero(object) {
                self.zero_left_out_by = Some(reference(object));
            }
        } else if !self.has_met_its_subject && self.lookalike.is_none() {
            self.lookalike = self.resemblance(scope, object);
        }
    }

    fn misses_only_for_a_zero(&self, object: &Object) -> bool {
        let is_custom = self.scope.as_ref().is_some_and(|it| it.kind.is_custom);
        is_custom
            && self.verb != "expect"
            && self.expectation.checks.iter().any(|check| {
                let Check::Match(wanted) = check else { return false };
                partial::has_zero(wanted) && {
                    let mut found = object.value();
                    let matched = partial::contains(&found, wanted);
                    partial::assume_zeros(&mut found, wanted);
                    !matched && partial::contains(&found, wanted)
                }
            })
    }

    fn resemblance(&self, scope: &Scope, object: &Object) -> Option<String> {
        let (meta, name) = (&object.meta, reference(object));
        let anywhere = Scope { namespace: None, ..scope.clone() };
        let is_elsewhere =
            self.expectation.subject.namespace.is_none() && anywhere.includes(object);
        match &scope.which {
            Which::Selected { selector, .. } if selector.is_empty() => None,
            _ if is_elsewhere => {
                Some(format!("there was {name} in the namespace {}", meta.namespace))
            }
            Which::Named(wanted) => {
                let is_made_from_it = meta.owners.iter().any(|owner| {
                    owner.name == *wanted
                        || owner.kind == "ReplicaSet"
                            && owner.name.rsplit_once('-').is_some_and(|it| it.0 == wanted)
                });
                let is_a_pod_of_it = is_made_from_it && object.resource == ResourceId::PODS;
                (is_a_pod_of_it || is_slip(wanted, &meta.name)).then(|| format!("there was {name}"))
            }
            Which::Selected { selector, .. } => {
                let text = selector.to_string();
                let words = || text.split(|c: char| " =!,()".contains(c));
                let (key, value) = meta.labels.iter().find(|(key, value)| {
                    words().any(|word| is_slip(word, key) || is_slip(word, value))
                })?;
                Some(format!("there was {name} with the label {key}={value}"))
            }
        }
    }

    /// What the definition of its kind, as that is now, rules out.
    pub fn impossibility(&self, objects: &Seen) -> Option<Diagnostic> {
        let name = self.scope.as_ref()?.kind.id.to_string();
        let definition = objects.get(&ResourceId::CUSTOM_RESOURCE_DEFINITIONS, "", &name)?.value();
        let checks = self.expectation.checks.iter();
        let part =
            checks.flat_map(|check| custom::impossible(check, [&definition].into_iter())).next()?;
        let message = format!("this `{}` checked nothing: {}", self.verb, part.message);
        Some(Diagnostic { help: part.advice(), ..Diagnostic::error(self.origin.clone(), message) })
    }

    /// Why it may have passed by mistake.
    pub fn doubt(&self, objects: &Seen) -> Option<Diagnostic> {
        let (verb, subject) = (self.verb, &self.expectation.subject);
        let warn = |message: String| Diagnostic::warning(self.origin.clone(), message);
        if let Some(object) = &self.zero_left_out_by {
            let help = format!("{object} left the field out; to ask for that, write null");
            return Some(
                warn(format!("this `{verb}` asks for a zero that may never be written")).help(help),
            );
        }
        if self.has_met_its_subject {
            let (wanted, found) = self.misspelt_word(objects)?;
            let message = format!("this `{verb}` asks for `{wanted}`, which no object had");
            return Some(warn(message).help(format!("did you mean `{found}`?")));
        }
        let help = match &self.lookalike {
            _ if !self.has_met_its_namespace => {
                Some("there was never any such namespace".to_owned())
            }
            Some(lookalike) => Some(lookalike.clone()),
            None if !self.needs_its_subject => return None,
            None => (verb == "expect").then(|| "to say that none comes, add `for`".to_owned()),
        };
        let message = format!("this `{verb}` checked nothing: there was never any {subject}");
        Some(Diagnostic { help, ..warn(message) })
    }

    /// A word of its checks that its objects lack in the end, and one of theirs that is nearly that.
    fn misspelt_word(&self, objects: &Seen) -> Option<(String, String)> {
        let (mut wanted, mut found) = (Words::default(), Words::default());
        for check in &self.expectation.checks {
            match check {
                Check::Match(partial) => wanted.add("", partial),
                Check::Phase(phase) => wanted.note("phase", phase),
                Check::Event { reason: Some(reason), .. } => wanted.note("event", reason),
                Check::Node(name) if objects.get(&ResourceId::NODES, "", name).is_none() => {
                    wanted.note("nodeName", name);
                }
                _ => {}
            }
        }
        let scope = self.scope.as_ref().filter(|_| !wanted.0.is_empty())?;
        for object in
            scope.members(objects).into_iter().filter(|it| it.resource != ResourceId::SECRETS)
        {
            found.add("", &object.value());
            objects
                .events_about(object)
                .for_each(|event| found.note("event", &event.fields.reason));
        }
        wanted.0.iter().find_map(|(field, words)| {
            let found = found.0.get(field)?;
            let nearly = |word: &String| found.iter().find(|it| is_slip(word, it));
            words.difference(found).find_map(|word| Some((word.clone(), nearly(word)?.clone())))
        })
    }
}

/// The texts and the keys that each field holds, by the field's own name.
#[derive(Default)]
struct Words(BTreeMap<String, BTreeSet<String>>);

impl Words {
    fn note(&mut self, field: &str, word: &str) {
        self.0.entry(field.to_owned()).or_default().insert(word.to_owned());
    }

    fn add(&mut self, field: &str, value: &Value) {
        match value {
            Value::String(text) => self.note(field, text),
            Value::Array(items) => items.iter().for_each(|item| self.add(field, item)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.note(field, key);
                    self.add(key, value);
                }
            }
            _ => {}
        }
    }
}

/// Whether one slip of a finger makes one of the other. `web-2` and `zone-b` are no slips.
fn is_slip(one: &str, other: &str) -> bool {
    let stem = |word: &str| {
        let parts = word.split(['-', '.', ':']).filter(|part| part.len() > 1);
        parts.flat_map(str::chars).filter(|c| !c.is_ascii_digit()).collect::<String>()
    };
    one.len().max(other.len()) >= SHORTEST_WORD
        && one.len().abs_diff(other.len()) <= 1
        && one.len() < 256
        && stem(one) != stem(other)
        && strsim::damerau_levenshtein(&one.to_lowercase(), &other.to_lowercase()) <= 1
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_slip_is_one_letter_and_no_numbering() {
        for (one, other) in [("wbe", "web"), ("ap", "app"), ("Redy", "Ready"), ("ready", "Ready")] {
            assert!(super::is_slip(one, other), "{one}");
        }
        for (one, other) in [
            ("web", "web"),
            ("web-2", "web-1"),
            ("zone-a", "zone-b"),
            ("v1", "v2"),
            ("Healthy", "Unhealthy"),
        ] {
            assert!(!super::is_slip(one, other), "{one}");
        }
    }
}
