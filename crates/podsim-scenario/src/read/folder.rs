//! Finds the scenarios in a folder, among the files of other tools.
//!
//! A scenario with a mistake must not be taken for one of those, so a file counts as a scenario as
//! soon as it has what no chart, workflow or package file has.

use std::io;
use std::path::{Path, PathBuf};

use podsim_kube::suggest;
use podsim_kube::yaml::{Content, Node};
use podsim_story::{Story, schema};

use super::files::{self, Unreadable};
use super::{Loaded, Mistakes, steps};
use crate::{Diagnostic, Origin, Registry};

/// The scenarios under some paths.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Found {
    /// Those that are sound: in the order of the paths, and by name within a folder.
    pub scenarios: Vec<Loaded>,
    /// Each of the others, with what is wrong with it.
    pub mistakes: Vec<(PathBuf, Mistakes)>,
    /// About the files that were passed over, and may have been meant to run.
    pub warnings: Vec<Diagnostic>,
}

/// Reads each file, and every scenario in each folder and below it. Finding none there is a mistake.
pub fn find(paths: &[impl AsRef<Path>], registry: &Registry) -> Found {
    let mut found = Found::default();
    for path in paths.iter().map(AsRef::as_ref) {
        if path.is_dir() {
            found.search(path, registry);
        } else {
            found.add(path, super::load(path, registry));
        }
    }
    found
}

impl Found {
    fn add(&mut self, path: &Path, read: Result<Loaded, Mistakes>) {
        match read {
            Ok(loaded) => self.scenarios.push(loaded),
            Err(mistakes) => self.mistakes.push((path.to_owned(), mistakes)),
        }
    }

    fn search(&mut self, folder: &Path, registry: &Registry) {
        let wrong = |message: String| Diagnostic::error(Origin::default(), message);
        let before = self.scenarios.len() + self.mistakes.len();
        for file in files::below(folder) {
            match file {
                Ok(path) => self.consider(&path, registry),
                Err(cause) => {
                    self.add(
                        folder,
                        Err(wrong(format!("cannot read {}: {cause}", folder.display())).into()),
                    );
                }
            }
        }
        if self.scenarios.len() + self.mistakes.len() == before {
            let error = wrong(format!("there is no scenario in {}", folder.display()));
            let help = "a scenario is a .yaml, .yml or .json file with `version: 1` and `steps`";
            self.add(folder, Err(error.help(help).into()));
        }
    }

    fn consider(&mut self, path: &Path, registry: &Registry) {
        let read = match files::read(path, files::MAX_SCENARIO_BYTES) {
            Ok((source, _)) if source.text.is_empty() => {
                return self.pass_over(path, "it is empty");
            }
            Ok((_, documents)) if !documents.iter().any(|it| is_scenario(&it.root)) => return,
            Ok((source, documents)) => super::interpret(source, documents, registry),
            Err(Unreadable::Yaml(mistake)) if !reads_like_a_scenario(mistake.origin.text()) => {
                return;
            }
            Err(Unreadable::Io(_, cause)) if cause.kind() == io::ErrorKind::FileTooLarge => {
                return self.pass_over(path, "it is larger than a scenario may be");
            }
            Err(unreadable) => Err(unreadable.at(Origin::default()).into()),
        };
        if files::is_hidden(path) {
            self.pass_over(path, "it is hidden")
        } else {
            self.add(path, read)
        }
    }

    fn pass_over(&mut self, path: &Path, why: &str) {
        let message = format!("{} was passed over, because {why}", path.display());
        self.warnings.push(Diagnostic::warning(Origin::default(), message));
    }
}

fn is_scenario(root: &Node) -> bool {
    let is_step = |step: &Node| steps::verbs().iter().any(|verb| step.get(verb).is_some());
    let is_invariant =
        |it: &Node| ["always", "never", "stays"].iter().any(|key| it.get(key).is_some());
    let entries = match &root.content {
        Content::Map(entries) if !files::is_manifest(root) => entries,
        Content::List(items) => return items.iter().any(|it| it.get("expect").is_some()),
        _ => return false,
    };
    let has = |key: &str, is_ours: &dyn Fn(&Node) -> bool| {
        let lists = entries.iter().filter(|entry| suggest(&entry.key, [key]).is_some());
        lists
            .map(|entry| &entry.value.content)
            .any(|list| matches!(list, Content::List(items) if items.iter().any(is_ours)))
    };
    let has_our_version = root.get("version").is_some_and(|version| version.to_json() == 1);
    let keys = schema::of::<Story>()["properties"].as_object().into_iter().flatten();
    let keys = keys.map(|(key, _)| key.as_str());
    let ours = entries.iter().filter(|entry| suggest(&entry.key, keys.clone()).is_some()).count();
    has("steps", &is_step)
        || has("invariants", &is_invariant)
        || has_our_version && (root.get("steps").is_some() || ours == entries.len() || ours > 2)
}

/// The same for a text that does not parse, such as a chart's template.
fn reads_like_a_scenario(text: &str) -> bool {
    let dense: String = text.chars().filter(|c| !matches!(c, ' ' | '"' | '\'')).collect();
    let has_verb = |verb| ["-", "{"].iter().any(|start| dense.contains(&format!("{start}{verb}:")));
    let has_our_version =
        ["\n", "\r", ",", "#"].iter().any(|end| dense.contains(&format!("version:1{end}")));
    match (dense.contains("steps"), has_our_version) {
        (true, true) => true,
        (false, false) => false,
        _ => {
            steps::verbs().iter().any(has_verb)
                && !text.lines().any(|line| line.starts_with("apiVersion"))
        }
    }
}
