//! Reads what `apply` is given: objects, files and folders.

use std::path::Path;

use podsim_apiserver::ResourceId;
use podsim_kube::yaml::{self, Document};
use serde_json::Value;

use super::cursor::{Cursor, File};
use super::{Reader, files, shape};
use crate::kinds;
use crate::{Diagnostic, Origin};

/// An object to apply, and where it was written.
type Manifest = (Value, Origin);

impl Reader<'_> {
    pub(super) fn manifests(&self, at: Cursor<'_>) -> Option<(Vec<Value>, Vec<Origin>)> {
        let sources = at.one_or_more(|at| match at.node.as_str() {
            Some(path) => self.included(at, &self.folder.join(path)),
            None if at.is_map() => self.objects(at.file, at.node.clone()),
            None => at.expected("an object, or the path of a file or a folder"),
        })?;
        let (objects, origins): (Vec<_>, _) = sources.into_iter().flatten().unzip();
        if objects.is_empty() {
            at.wrong("there is no object to apply")
        } else {
            Some((objects, origins))
        }
    }

    fn included(&self, at: Cursor<'_>, path: &Path) -> Option<Vec<Manifest>> {
        if !path.is_dir() {
            return self.file(at, path);
        }
        let read = |file| match file {
            Ok::<std::path::PathBuf, _>(file) => self.file(at, &file),
            Err(cause) => at.wrong(format!("cannot read {}: {cause}", path.display())),
        };
        flatten(
            files::below(path)
                .filter(|file| !file.as_deref().is_ok_and(files::is_hidden))
                .map(read)
                .collect(),
        )
    }

    fn file(&self, at: Cursor<'_>, path: &Path) -> Option<Vec<Manifest>> {
        if self.included_bytes.get() > yaml::MAX_BYTES {
            return at
                .wrong(format!("the scenario applies more than {} MiB", yaml::MAX_BYTES >> 20));
        }
        let read = files::read(path, yaml::MAX_BYTES);
        let (source, documents) = read.map_err(|error| at.file.note(error.at(at.origin()))).ok()?;
        self.included_bytes.update(|bytes| bytes + source.text.len());
        let read = |Document { root, duplicates }| {
            let file = File::new(source.clone(), duplicates, self.notes);
            file.finish();
            self.objects(&file, root)
        };
        flatten(documents.into_iter().map(read).collect())
    }

    fn objects(&self, file: &File<'_>, root: yaml::Node) -> Option<Vec<Manifest>> {
        let objects = root.into_objects();
        let manifests: Vec<_> =
            objects.iter().map(|node| self.manifest(file.cursor(node))).collect();
        manifests.into_iter().collect()
    }

    fn manifest(&self, at: Cursor<'_>) -> Option<Manifest> {
        if !at.is_map() {
            return at.expected("an object with `apiVersion` and `kind`");
        }
        let object = at.node.to_json();
        let (Some(api_version), Some(name)) =
            (object["apiVersion"].as_str(), object["kind"].as_str())
        else {
            let missing = if object["kind"].is_string() { "apiVersion" } else { "kind" };
            return at.wrong(format!("this object needs `{missing}`"));
        };
        let kind = kinds::of_manifest(&self.kinds.borrow(), &object).cloned();
        match kind {
            _ if self.provoking.get() => {}
            Some(_) => shape::check(at, api_version, name),
            None if self.may_meet_other_kinds() => {}
            None => {
                let origin = at.get("kind").unwrap_or(at).origin();
                let error =
                    Diagnostic::error(origin, format!("unknown kind `{name}` in `{api_version}`"));
                at.file.note(error.help(kinds::manifest_advice(&self.kinds.borrow(), name)));
            }
        }
        if kind.is_some_and(|kind| kind.id == ResourceId::CUSTOM_RESOURCE_DEFINITIONS) {
            self.kinds.replace_with(|kinds| kinds.with_definition(&object));
            self.definitions.borrow_mut().push(object.clone());
        }
        if object["metadata"]["name"].is_null() && !self.provoking.get() {
            return at
                .get("metadata")
                .unwrap_or(at)
                .wrong("an object to apply needs `metadata.name`");
        }
        Some((object, at.origin()))
    }
}

fn flatten(parts: Vec<Option<Vec<Manifest>>>) -> Option<Vec<Manifest>> {
    Some(parts.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}
