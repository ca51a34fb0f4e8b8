//! Reads scenario files, and reports every mistake in them at once.
//!
//! Each part is walked against the format's schema, deserialized, and then checked for meaning.

mod controllers;
mod cursor;
mod doubts;
mod expectation;
mod files;
mod folder;
mod manifests;
mod names;
mod shape;
mod steps;
mod walk;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use podsim_kube::yaml::{Document, Place};
use podsim_story::faults::FaultPlan;
use podsim_story::{ClusterSpec, Story, VERSION, schema};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::scenario::SourceMap;
use crate::{Diagnostic, Origin, Registry, Scenario, Severity};
use cursor::{Cursor, File};
pub use folder::{Found, find};
use podsim_apiserver::Kinds;
use podsim_sim::diagnostic::SourceFile;
use walk::Walk;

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

/// Reads a mapping with `namespace`, `nodes`, `behaviors` and `disable`. The scenario has no steps.
pub fn parse_cluster(text: &str) -> Result<Loaded, Mistakes> {
    read_part(files::parse("the cluster".as_ref(), text.as_bytes())?, |reader, at| {
        let cluster = reader.read_except::<ClusterSpec>(at, &["nodes"])?;
        Some(Story { cluster: reader.with_nodes(cluster, at), ..Story::default() }.into())
    })
}

/// Reads a list of steps for a running cluster with these kinds and controllers.
pub(crate) fn parse_steps(
    text: &str,
    kinds: Kinds,
    controllers: Vec<String>,
) -> Result<Loaded, Mistakes> {
    read_part(files::parse("the steps".as_ref(), text.as_bytes())?, |reader, at| {
        reader.kinds = kinds.into();
        reader.controllers = controllers;
        let mut scenario = Scenario::default();
        (scenario.story.steps, scenario.places.steps) = reader.steps(at)?;
        Some(scenario)
    })
}

/// Reads the file in which a Rust test saved a failure. The scenario has only a seed and faults.
pub fn load_fault_plan(path: &Path) -> Result<Loaded, Mistakes> {
    let file = files::read(path, files::MAX_SCENARIO_BYTES);
    read_part(file.map_err(|error| error.at(Origin::default()))?, |reader, at| {
        reader.takes_any_name = true;
        let FaultPlan { seed, .. } = reader.read_except(at, &["faults"])?;
        Some(Story { seed, faults: reader.faults(at.get("faults")?)?, ..Story::default() }.into())
    })
}

fn read_part(
    (source, documents): (Arc<SourceFile>, Vec<Document>),
    read: impl FnOnce(&mut Reader<'_>, Cursor<'_>) -> Option<Scenario>,
) -> Result<Loaded, Mistakes> {
    let Ok([document]) = <[_; 1]>::try_from(documents) else {
        let message = format!("{} must be one YAML document", source.path.display());
        return Err(Diagnostic::error(Origin::default(), message).into());
    };
    read_document(source, document, &Registry::default(), read)
}

fn interpret(
    source: Arc<SourceFile>,
    documents: Vec<Document>,
    registry: &Registry,
) -> Result<Loaded, Mistakes> {
    let document = only_scenario(&source, documents)?;
    read_document(source, document, registry, |reader, at| reader.scenario(at))
}

fn read_document(
    source: Arc<SourceFile>,
    Document { root, duplicates }: Document,
    registry: &Registry,
    read: impl FnOnce(&mut Reader<'_>, Cursor<'_>) -> Option<Scenario>,
) -> Result<Loaded, Mistakes> {
    let notes = RefCell::default();
    let file = File::new(source.clone(), duplicates, &notes);
    let scenario = read(&mut Reader::new(&source.path, registry, &notes), file.cursor(&root));
    file.finish();
    let mut notes = notes.take();
    let position = |note: &Diagnostic| {
        let path = note.origin.path().filter(|path| *path != source.path).map(Path::to_owned);
        (path, note.origin.place())
    };
    // An alias brings its mistakes along to wherever it is used. One word gets only its first error.
    let mut seen = BTreeSet::new();
    notes.retain(|note| {
        let is_at_a_word = note.origin.place().is_some_and(|place| place.width > 0);
        let may_have_company = note.severity == Severity::Warning || !is_at_a_word;
        seen.insert((position(note), may_have_company.then(|| note.message.clone())))
    });
    notes.sort_by_cached_key(position);
    let (warnings, errors): (Vec<_>, Vec<_>) =
        notes.into_iter().partition(|note| note.severity == Severity::Warning);
    match scenario {
        Some(scenario) if errors.is_empty() => {
            Ok(Loaded { path: source.path.clone(), scenario, warnings })
        }
        _ => Err(Mistakes(errors)),
    }
}

fn only_scenario(
    source: &Arc<SourceFile>,
    documents: Vec<Document>,
) -> Result<Document, Diagnostic> {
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
    definitions: RefCell<Vec<Value>>,
    /// The controllers that the scenario lists.
    controllers: Vec<String>,
    /// Only the run knows the kinds and the controllers.
    takes_any_name: bool,
    /// The names that `as` has kept.
    kept: RefCell<BTreeSet<String>>,
    /// The step being read expects a refusal, so it may well be wrong on purpose.
    provoking: Cell<bool>,
    /// How much has been read of manifests in other files.
    included_bytes: Cell<usize>,
}

impl<'a> Reader<'a> {
    fn new(path: &'a Path, registry: &'a Registry, notes: &'a RefCell<Vec<Diagnostic>>) -> Self {
        Self {
            registry,
            folder: path.parent().unwrap_or(Path::new("")),
            notes,
            kinds: podsim_apiserver::built_in_kinds(Default::default()).clone().into(),
            definitions: RefCell::default(),
            controllers: Vec::new(),
            takes_any_name: false,
            kept: RefCell::default(),
            provoking: Cell::new(false),
            included_bytes: Cell::new(0),
        }
    }

    fn walk(&self) -> Walk<'_> {
        Walk { reader: self, root: schema::for_reader(), is_partial: false }
    }

    /// The mapping at `at` as a value of its type, without the optional keys that are wrong.
    fn read<T: JsonSchema + DeserializeOwned>(&self, at: Cursor<'_>) -> Option<T> {
        self.read_except(at, &[])
    }

    /// As [`read`](Self::read), with empty lists under the keys that the caller reads `later`.
    fn read_except<T: JsonSchema + DeserializeOwned>(
        &self,
        at: Cursor<'_>,
        later: &[&str],
    ) -> Option<T> {
        deserialize(at, self.walk().mapping(at, schema::of::<T>(), "", later)?)
    }

    fn scenario(&mut self, at: Cursor<'_>) -> Option<Scenario> {
        // Another version may have other keys, which would be no mistakes.
        if let Some(version) = at.get("version").filter(|version| version.node.to_json() != VERSION)
        {
            let message = format!("unknown version {} of the format", version.node.to_json());
            return version.advise(message, format!("this podsim reads `version: {VERSION}`"));
        }
        let later = ["nodes", "controllers", "steps", "faults", "invariants"];
        let mut story: Story = self.read_except(at, &later).unwrap_or_default();
        if at.get("description").is_none() {
            let name = at.file.source.path.file_name().unwrap_or_default();
            story.description = name.to_string_lossy().into();
        }
        story.cluster = self.with_nodes(story.cluster, at);
        story.controllers = self.controllers(at);
        let origins =
            |key| at.get(key).into_iter().flat_map(Cursor::items).map(Cursor::origin).collect();
        let mut places = SourceMap {
            behaviors: origins("behaviors"),
            invariants: origins("invariants"),
            steps: Vec::new(),
        };
        (story.steps, places.steps) =
            at.get("steps").and_then(|at| self.steps(at)).unwrap_or_default();
        // Code under test may make pods that no manifest shows.
        if let (Some(behaviors), []) = (at.get("behaviors"), &story.controllers[..]) {
            doubts::missing_probes_and_hooks(behaviors, &story.steps);
        }
        // These come after the steps, which declare the custom kinds, but cannot use the names kept there.
        let kept = self.kept.take();
        story.faults = at.get("faults").and_then(|at| self.faults(at)).unwrap_or_default();
        let invariants =
            at.get("invariants").and_then(|at| at.list(|at| self.invariant(at, &kept)));
        story.invariants = invariants.unwrap_or_default();
        Some(Scenario { story, places })
    }

    fn with_nodes(&self, cluster: ClusterSpec, at: Cursor<'_>) -> ClusterSpec {
        let nodes = at.get("nodes").and_then(|at| self.nodes(at));
        ClusterSpec { nodes: nodes.unwrap_or(cluster.nodes), ..cluster }
    }
}

fn deserialize<T: DeserializeOwned>(at: Cursor<'_>, value: Value) -> Option<T> {
    serde_json::from_value(value).map_or_else(|cause| at.wrong(cause), Some)
}
