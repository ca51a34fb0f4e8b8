//! The resources that one server serves: the built-in ones, and those that its CRDs declare.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use crate::{Kinds, KubeVersion, Resource, ResourceId, ServedResource, crd, kinds};

/// The built-in resources of one release, in discovery's order.
struct BuiltIn {
    served: Vec<Arc<ServedResource>>,
    kinds: Kinds,
}

impl BuiltIn {
    fn of(version: KubeVersion) -> &'static Self {
        static V1_34: LazyLock<BuiltIn> = LazyLock::new(|| BuiltIn::new(KubeVersion::V1_34));
        match version {
            KubeVersion::V1_34 => &V1_34,
        }
    }

    fn new(kube_version: KubeVersion) -> Self {
        let all = kinds::all().into_iter().chain([crd::resource()]);
        let served: Vec<_> =
            all.map(|it| Arc::new(ServedResource { kube_version, ..it })).collect();
        Self {
            kinds: Kinds::new(kube_version, served.iter().map(|it| it.resource.clone())),
            served,
        }
    }
}

/// The resources that every server of this release has, whatever is in it.
pub fn built_in_kinds(version: KubeVersion) -> &'static Kinds {
    &BuiltIn::of(version).kinds
}

pub(crate) struct Registry {
    built_in: &'static BuiltIn,
    custom: BTreeMap<ResourceId, Declared>,
    kinds: Kinds,
}

struct Declared {
    /// The generation of the definition.
    generation: i64,
    versions: Vec<Arc<ServedResource>>,
}

impl Registry {
    pub fn new(version: KubeVersion) -> Self {
        let built_in = BuiltIn::of(version);
        Self { built_in, custom: BTreeMap::new(), kinds: built_in.kinds.clone() }
    }

    pub fn kinds(&self) -> &Kinds {
        &self.kinds
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<ServedResource>> {
        let custom = self.custom.values().flat_map(|declared| &declared.versions);
        self.built_in.served.iter().chain(custom)
    }

    pub fn preferred(&self, id: &ResourceId) -> Option<&Arc<ServedResource>> {
        self.iter().find(|served| served.id == *id)
    }

    /// What serves `resource` now. Its definition may have changed since the call was parsed.
    pub fn serving(&self, resource: &Resource) -> Option<&Arc<ServedResource>> {
        self.iter().find(|served| served.id == resource.id && served.version == resource.version)
    }

    /// Serves these versions of a custom resource, the preferred one first, in place of any others.
    pub fn declare(&mut self, id: ResourceId, generation: i64, versions: Vec<Arc<ServedResource>>) {
        self.custom.insert(id, Declared { generation, versions });
        self.list_kinds();
    }

    pub fn withdraw(&mut self, id: &ResourceId) {
        self.custom.remove(id);
        self.list_kinds();
    }

    fn list_kinds(&mut self) {
        self.kinds = Kinds::new(self.kinds.version, self.iter().map(|it| it.resource.clone()));
    }

    pub fn declared_generation(&self, id: &ResourceId) -> Option<i64> {
        self.custom.get(id).map(|declared| declared.generation)
    }

    /// Whether all its objects were written under the schema that it has now.
    pub fn has_had_one_schema(&self, id: &ResourceId) -> bool {
        self.custom.get(id).is_none_or(|it| it.generation == 1 && it.versions.len() == 1)
    }
}
