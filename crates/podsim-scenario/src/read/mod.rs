//! Reads scenario files, and reports every mistake in them at once.

pub(crate) mod cluster;
pub(crate) mod cursor;
mod doubts;
mod expectation;
mod faults;
mod files;
mod folder;
mod manifests;
mod parts;
mod shape;
mod sink;
mod steps;
mod subject;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use podsim_kube::names;
use podsim_kube::yaml::{Document, Place};

use crate::diagnostic::{Source, alternatives};
use crate::kinds::{Kind, Kinds};
use crate::model::VERSION;
use crate::{Budget, ControllerSpec, Diagnostic, Origin, Placed, Registry, Scenario, Severity};
use cursor::{Cursor, Fields, File};
pub use folder::{Found, find};
pub use parts::parse_cluster;
pub(crate) use parts::parse_steps;
pub(crate) use shape::is_built_in;

const KEYS: [&str; 14] = [
    "version",
    "description",
    "namespace",
    "nodes",
    "behaviors",
    "controllers",
    "disable",
    "faults",
    "outlastFaults",
    "faultsMayMiss",
    "seed",
    "budget",
    "invariants",
    "steps",
];

/// A scenario that has been read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The file that it came from.
    pub path: PathBuf,
    /// The scenario.
    pub scenario: Scenario,
    /// What is allowed in it, but probably not meant.
    pub warnings: Vec<Diagnostic>,
}

/// All that is wrong with a file, in the order of its lines.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n"))]
pub struct Mistakes(pub Vec<Diagnostic>);

impl From<Diagnostic> for Mistakes {
    fn from(mistake: Diagnostic) -> Self {
        Self(vec![mistake])
    }
}

/// Reads the scenario in a file.
pub fn load(path: &Path, registry: &Registry) -> Result<Loaded, Mistakes> {
    let (source, documents) = files::read(path, files::MAX_SCENARIO_BYTES)
        .map_err(|error| error.at(Origin::default()))?;
    interpret(source, documents, registry)
}

/// Reads the scenario in `text`, as if it were in a file at `path`.
pub fn parse(path: &Path, text: &str, registry: &Registry) -> Result<Loaded, Mistakes> {
    let (source, documents) = files::parse(path, text.as_bytes())?;
    interpret(source, documents, registry)
}

fn interpret(
    source: Arc<Source>,
    documents: Vec<Document>,
    registry: &Registry,
) -> Result<Loaded, Mistakes> {
    let document = only_scenario(&source, documents)?;
    read_document(source, document, registry, |reader, at| reader.scenario(at))
}

fn read_document(
    source: Arc<Source>,
    Document { root, duplicates }: Document,
    registry: &Registry,
    read: impl FnOnce(&mut Reader<'_>, Cursor<'_>) -> Option<Scenario>,
) -> Result<Loaded, Mistakes> {
    let notes = RefCell::default();
    let file = File::new(source.clone(), duplicates, &notes);
    let scenario = read(&mut Reader::new(&source.path, registry, &notes), file.cursor(&root));
    file.finish();
    let mut notes = notes.take();
    // An alias brings its mistakes along to wherever it is used.
    let position = |note: &Diagnostic| {
        let path = note.origin.path().filter(|path| *path != source.path).map(Path::to_owned);
        (path, note.origin.place(), note.message.clone())
    };
    notes.sort_by_cached_key(position);
    notes.dedup_by_key(|note| position(note));
    let (warnings, errors): (Vec<_>, Vec<_>) =
        notes.into_iter().partition(|note| note.severity == Severity::Warning);
    match scenario {
        Some(scenario) if errors.is_empty() => {
            Ok(Loaded { path: source.path.clone(), scenario, warnings })
        }
        _ => Err(Mistakes(errors)),
    }
}

fn only_scenario(source: &Arc<Source>, documents: Vec<Document>) -> Result<Document, Diagnostic> {
    let error = |place, message| Diagnostic::error(Origin::new(source, place), message);
    let mut documents = documents.into_iter();
    match (documents.next(), documents.next()) {
        (None, _) => Err(error(Place::START, "this file is empty")
            .help("a scenario needs `version: 1` and `steps`")),
        (Some(first), _) if files::is_manifest(&first.root) => {
            let help = "write a scenario with `version: 1`, and `apply` this file in its `steps`";
            Err(error(first.root.place, "this is a manifest, not a scenario").help(help))
        }
        (_, Some(second)) => {
            let help = "put each scenario in a file of its own, and manifests under `apply`";
            Err(error(second.root.place, "a second document follows the scenario").help(help))
        }
        (Some(only), None) => Ok(only),
    }
}

/// What the parts of a scenario that have been read mean for those that follow.
pub(crate) struct Reader<'a> {
    registry: &'a Registry,
    folder: &'a Path,
    notes: &'a RefCell<Vec<Diagnostic>>,
    /// The built-in kinds, and those that the steps have declared.
    kinds: RefCell<Kinds>,
    /// The CustomResourceDefinitions that the steps have applied.
    definitions: RefCell<Vec<serde_json::Value>>,
    /// The controllers that the scenario lists.
    controllers: Vec<String>,
    /// The names that `as` has kept.
    kept: RefCell<BTreeSet<String>>,
    /// The step being read expects a refusal, so it may well be wrong on purpose.
    provoking: Cell<bool>,
    /// How much has been read of manifests in other files.
    included_bytes: Cell<usize>,
}

impl<'a> Reader<'a> {
    fn new(path: &'a Path, registry: &'a Registry, notes: &'a RefCell<Vec<Diagnostic>>) -> Self {
        let built_in = podsim_apiserver::built_in_kinds(Default::default())
            .iter()
            .map(|resource| Kind::from(&**resource));
        Self {
            registry,
            folder: path.parent().unwrap_or(Path::new("")),
            notes,
            kinds: RefCell::new(Kinds(built_in.collect())),
            definitions: RefCell::default(),
            controllers: Vec::new(),
            kept: RefCell::default(),
            provoking: Cell::new(false),
            included_bytes: Cell::new(0),
        }
    }

    fn scenario(&mut self, at: Cursor<'_>) -> Option<Scenario> {
        // Another version may have other keys, which would be no mistakes.
        if let Some(version) = at.get("version").filter(|version| version.node.to_json() != VERSION)
        {
            let message = format!("unknown version {} of the format", version.node.to_json());
            return version.advise(message, format!("this podsim reads `version: {VERSION}`"));
        }
        let fields = at.fields("a scenario", &KEYS)?;
        fields.required("version", Some);
        let cluster = cluster_of(&fields);
        let file_name = at.file.source.path.file_name().unwrap_or_default().to_string_lossy();
        let mut controllers =
            fields.or_default("controllers", |at| at.list(|at| self.controller(at)));
        if let Some(name) = self.registry.implied_controller()
            && self.controllers.iter().all(|listed| self.registry.controller(listed).is_some())
        {
            self.controllers.push(name.to_owned());
            controllers.push(
                ControllerSpec { name: name.to_owned(), settings: serde_json::Value::Null }.into(),
            );
        }
        let steps = fields.required("steps", |at| self.steps(at));
        // Code under test may make pods that no manifest shows.
        if let (Some(behaviors), Some(steps), []) = (at.get("behaviors"), &steps, &controllers[..])
        {
            doubts::missing_probes_and_hooks(behaviors, steps);
        }
        // These come after the steps, which declare the custom kinds, but cannot use the names kept there.
        let kept = self.kept.take();
        self.provoking.set(false);
        Some(Scenario {
            description: fields
                .optional("description", Cursor::text)
                .unwrap_or_else(|| file_name.into()),
            controllers,
            faults: fields.or_default("faults", |at| self.faults(at)),
            outlast_faults: fields.or_default("outlastFaults", Cursor::flag),
            faults_may_miss: fields.or_default("faultsMayMiss", Cursor::flag),
            seed: fields.or_default("seed", Cursor::whole),
            budget: fields.or_default("budget", budget),
            invariants: fields
                .or_default("invariants", |at| at.list(|at| self.invariant(at, &kept))),
            steps: steps?,
            ..cluster
        })
    }

    /// `NAME`, or `NAME: SETTINGS`.
    fn controller(&mut self, at: Cursor<'_>) -> Option<Placed<ControllerSpec>> {
        let (name, settings) = if at.is_map() {
            let mut entries = at.map(|settings| Some(settings.json()))?;
            let only = entries.pop_first().filter(|_| entries.is_empty());
            only.or_else(|| at.wrong("a controller is one name, with its settings below it"))?
        } else {
            (at.text()?, serde_json::Value::Null)
        };
        if self.controllers.contains(&name) {
            return at.wrong(format!("the controller `{name}` is listed twice"));
        }
        self.controllers.push(name.clone());
        let Some(kind) = self.registry.controller(&name) else {
            if self.registry.under_test.is_some() {
                return match settings.is_null() {
                    true => Some(at.placed(ControllerSpec { name, settings })),
                    false => at
                        .wrong(format!("the test supplies `{name}`, so it takes no settings here")),
                };
            }
            let help = match self.registry.controller_names().next() {
                Some(_) => alternatives(&name, self.registry.controller_names()),
                None => "no controller is registered with this program".to_owned(),
            };
            return at.advise(format!("unknown controller `{name}`"), help);
        };
        let settings = kind.with_files(settings, self.folder);
        match settings.and_then(|settings| kind.check(&settings).map(|()| settings)) {
            Ok(settings) => Some(at.placed(ControllerSpec { name, settings })),
            Err(cause) => at.wrong(format!("wrong settings for `{name}`: {cause}")),
        }
    }

    /// The name of one of the scenario's controllers.
    pub(crate) fn controller_name(&self, at: Cursor<'_>) -> Option<String> {
        let name = at.text()?;
        if self.controllers.contains(&name) {
            return Some(name);
        }
        let help = match self.controllers.first() {
            Some(_) => alternatives(&name, self.controllers.iter().map(String::as_str)),
            None => "list it under `controllers`".to_owned(),
        };
        at.advise(format!("the scenario has no controller `{name}`"), help)
    }
}

/// A scenario with only the keys that describe its cluster.
fn cluster_of(fields: &Fields<'_>) -> Scenario {
    let default = Scenario::default();
    let namespace = fields.optional("namespace", |at| at.valid("a namespace", names::dns_label));
    Scenario {
        namespace: namespace.unwrap_or(default.namespace),
        nodes: fields.optional("nodes", cluster::nodes).unwrap_or(default.nodes),
        behaviors: fields
            .or_default("behaviors", |at| at.list(|at| Some(at.placed(cluster::behavior(at)?)))),
        disabled: fields.or_default("disable", |at| at.one_or_more(built_in)).into_iter().collect(),
        ..default
    }
}

fn built_in(at: Cursor<'_>) -> Option<podsim_cluster::BuiltIn> {
    let name = at.text()?;
    name.parse().ok().or_else(|| {
        let known = podsim_cluster::BuiltIn::ALL.iter().map(|part| part.name());
        at.advise(format!("`{name}` is not a built-in controller"), alternatives(&name, known))
    })
}

fn budget(at: Cursor<'_>) -> Option<Budget> {
    let fields = at.fields("the budget", &["time", "writes"])?;
    let default = Budget::default();
    Some(Budget {
        time: fields.optional("time", Cursor::duration).unwrap_or(default.time),
        writes: fields.optional("writes", Cursor::whole).unwrap_or(default.writes),
    })
}
