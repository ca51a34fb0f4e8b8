//! Looks up what a container does.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use podsim_apiserver::Seed;
use rand::Rng;

use super::{
    exec::Rule,
    image::{Image, hex_id},
};
use crate::behavior::{Behavior, Matcher, Pull, Run, Subject, Unmatched};

/// The cluster's behaviors and images.
pub(super) struct Catalog {
    entries: Vec<Entry>,
    server: Arc<Run>,
    task: Arc<Run>,
    images: BTreeMap<String, Arc<Image>>,
    seed: Seed,
}

struct Entry {
    matcher: Matcher,
    runs: Vec<Arc<Run>>,
    pull: Option<Pull>,
    exec: Arc<[Rule]>,
    used: bool,
}

/// What a container does when no behavior says.
#[derive(Clone, Copy)]
pub(super) enum Nature {
    /// It runs until it is stopped.
    Server,
    /// It exits 0 after a second.
    Task,
}

impl Catalog {
    pub fn new(behaviors: &[Behavior], seed: Seed) -> Self {
        let entry = |behavior: &Behavior| Entry {
            matcher: behavior.matcher.clone(),
            runs: behavior.runs.iter().cloned().map(Arc::new).collect(),
            pull: behavior.pull,
            exec: behavior.exec.iter().map(Rule::new).collect(),
            used: false,
        };
        Self {
            entries: behaviors.iter().map(entry).collect(),
            server: Arc::default(),
            task: Arc::new(Run { exit_after: Some(Duration::from_secs(1)), ..Run::default() }),
            images: BTreeMap::new(),
            seed,
        }
    }

    fn find(&mut self, subject: &Subject<'_>) -> Option<&Entry> {
        let entry = self.entries.iter_mut().find(|entry| entry.matcher.matches(subject))?;
        entry.used = true;
        Some(entry)
    }

    pub fn pull(&mut self, subject: &Subject<'_>) -> Option<Pull> {
        self.find(subject)?.pull
    }

    pub fn exec_rules(&mut self, subject: &Subject<'_>) -> Arc<[Rule]> {
        self.find(subject).map(|entry| Arc::clone(&entry.exec)).unwrap_or_default()
    }

    /// The run for a container that has been started `restarts` times before.
    pub fn run(&mut self, subject: &Subject<'_>, restarts: i32, nature: Nature) -> Arc<Run> {
        let nth = usize::try_from(restarts).unwrap_or_default();
        let given =
            self.find(subject).and_then(|entry| entry.runs.get(nth).or(entry.runs.last()).cloned());
        given.unwrap_or_else(|| match nature {
            Nature::Server => Arc::clone(&self.server),
            Nature::Task => Arc::clone(&self.task),
        })
    }

    pub fn image(&mut self, name: &str) -> Arc<Image> {
        let image = self.images.entry(name.to_owned()).or_insert_with(|| {
            let id =
                format!("sha256:{}", hex_id(self.seed.stream(&format!("image {name}")).next_u64()));
            Arc::new(Image { name: name.to_owned(), id })
        });
        Arc::clone(image)
    }

    pub fn unmatched(&self) -> Vec<Unmatched> {
        let mut unmatched = Vec::new();
        for (behavior, entry) in self.entries.iter().enumerate() {
            if entry.used {
                let idle = entry.exec.iter().enumerate().filter(|(_, rule)| !rule.is_used());
                unmatched.extend(idle.map(|(at, _)| Unmatched { behavior, exec_rule: Some(at) }));
            } else {
                unmatched.push(Unmatched { behavior, exec_rule: None });
            }
        }
        unmatched
    }
}
