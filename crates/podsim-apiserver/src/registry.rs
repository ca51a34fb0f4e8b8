//! The resources that one server serves: the built-in ones, and those that its CRDs declare.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use crate::{Resource, ResourceId, crd, kinds};

/// In discovery's order, with each resource's preferred version first.
pub(crate) static BUILT_IN: LazyLock<Vec<Arc<Resource>>> =
    LazyLock::new(|| kinds::all().into_iter().chain([crd::resource()]).map(Arc::new).collect());

#[derive(Default)]
pub(crate) struct Registry {
    custom: BTreeMap<ResourceId, Declared>,
}

struct Declared {
    /// The generation of the definition.
    generation: i64,
    versions: Vec<Arc<Resource>>,
}

impl Registry {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Resource>> {
        BUILT_IN.iter().chain(self.custom.values().flat_map(|declared| &declared.versions))
    }

    pub fn preferred(&self, id: &ResourceId) -> Option<&Arc<Resource>> {
        BUILT_IN
            .iter()
            .find(|resource| resource.id == *id)
            .or_else(|| self.custom.get(id)?.versions.first())
    }

    pub fn find(&self, api_version: &str, plural: &str) -> Option<&Arc<Resource>> {
        self.iter()
            .find(|resource| resource.id.plural() == plural && resource.api_version == api_version)
    }

    /// Serves these versions of a custom resource, the preferred one first, in place of any others.
    pub fn declare(&mut self, id: ResourceId, generation: i64, versions: Vec<Arc<Resource>>) {
        self.custom.insert(id, Declared { generation, versions });
    }

    pub fn declared_generation(&self, id: &ResourceId) -> Option<i64> {
        self.custom.get(id).map(|declared| declared.generation)
    }

    /// Whether all its objects were written under the schema that it has now.
    pub fn has_had_one_schema(&self, id: &ResourceId) -> bool {
        self.custom.get(id).is_none_or(|it| it.generation == 1 && it.versions.len() == 1)
    }

    pub fn withdraw(&mut self, id: &ResourceId) {
        self.custom.remove(id);
    }
}
