//! The resources that a server has at one moment.

use std::{ops::Deref, sync::Arc};

use crate::{KubeVersion, Resource};

/// Every version of every resource, in discovery's order, with each preferred version first.
#[derive(Clone, Debug)]
pub struct Kinds {
    /// The release that the built-in ones are of.
    pub version: KubeVersion,
    resources: Arc<[Arc<Resource>]>,
}

impl Kinds {
    /// The kinds of a server of this release.
    pub fn new(version: KubeVersion, resources: impl IntoIterator<Item = Arc<Resource>>) -> Self {
        Self { version, resources: resources.into_iter().collect() }
    }

    /// These kinds, and those that a CustomResourceDefinition declares.
    #[must_use]
    pub fn with_definition(&self, definition: &serde_json::Value) -> Self {
        let spec = &definition["spec"];
        let versions = spec["versions"].as_array().into_iter().flatten();
        let declared = versions.map(|version| Resource::declared(spec, &spec["names"], version));
        Self::new(self.version, self.iter().cloned().chain(declared.map(Arc::new)))
    }

    /// The resource that kubectl means by a word: `pod`, `po`, `Pod`, `deploy.apps`. Unlike with
    /// kubectl, a custom kind comes before one that [yields its names](Resource::yields_its_names).
    pub fn resolve(&self, word: &str) -> Option<&Arc<Resource>> {
        let word = word.to_ascii_lowercase();
        let mut named = self.iter().filter(|resource| resource.answers_to(&word));
        let first = named.next()?;
        let custom = first.yields_its_names().then(|| named.find(|it| it.is_custom)).flatten();
        custom.or(Some(first))
    }

    /// The resource of an object with this `apiVersion` and `kind`.
    pub fn of_type(&self, api_version: &str, kind: &str) -> Option<&Arc<Resource>> {
        self.iter().find(|resource| resource.kind == kind && resource.api_version == api_version)
    }
}

impl Deref for Kinds {
    type Target = [Arc<Resource>];

    fn deref(&self) -> &Self::Target {
        &self.resources
    }
}

/// Sorts versions as Kubernetes prefers them: `v2`, `v1`, `v1beta2`, `v1beta1`, `v1alpha1`, then any others by name.
pub fn version_rank(version: &str) -> impl Ord + use<> {
    let rank = || {
        let numbers = version.strip_prefix('v')?;
        let (stability, (major, minor)) =
            match (numbers.split_once("beta"), numbers.split_once("alpha")) {
                (Some(numbers), _) => (2, numbers),
                (_, Some(numbers)) => (1, numbers),
                _ => (3, (numbers, "0")),
            };
        Some((stability, major.parse::<u32>().ok()?, minor.parse::<u32>().ok()?))
    };
    (std::cmp::Reverse(rank()), version.to_owned())
}
