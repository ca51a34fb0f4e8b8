//! Finds a kind of object by any name that kubectl takes for it.

use podsim_apiserver::{Resource, ResourceId};
use serde_json::Value;

/// One version of one kind of object, as discovery lists it.
#[derive(Clone, Debug, PartialEq)]
pub struct Kind {
    /// Its group and plural.
    pub id: ResourceId,
    /// The collection whose changes show its objects; `id`, except for the second Event API.
    pub stored_as: ResourceId,
    /// Such as `v1`.
    pub version: String,
    /// Such as `Deployment`.
    pub name: String,
    /// Its singular, then its short names.
    pub aliases: Vec<String>,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

impl From<&Resource> for Kind {
    fn from(resource: &Resource) -> Self {
        Self {
            id: resource.id.clone(),
            stored_as: resource.stored_as.clone(),
            version: resource.version.clone(),
            name: resource.kind.clone(),
            aliases: [&resource.singular]
                .into_iter()
                .chain(&resource.short_names)
                .cloned()
                .collect(),
            namespaced: resource.namespaced,
        }
    }
}

impl Kind {
    /// The kinds that a world's server has now, each one's preferred version first.
    pub(crate) fn served_by(world: &podsim_sim::World) -> Vec<Self> {
        world.backend().kinds().iter().map(|resource| Self::from(&**resource)).collect()
    }

    /// The kinds that a CustomResourceDefinition declares, one for each version.
    pub(crate) fn declared_by(definition: &Value) -> Vec<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (spec, names) = (&definition["spec"], &definition["spec"]["names"]);
        let id = ResourceId::new(&text(&spec["group"]), &text(&names["plural"]));
        let short_names = names["shortNames"].as_array().into_iter().flatten();
        let aliases: Vec<_> =
            names.get("singular").into_iter().chain(short_names).map(text).collect();
        let kind = |version: &Value| Self {
            id: id.clone(),
            stored_as: id.clone(),
            version: text(&version["name"]),
            name: text(&names["kind"]),
            aliases: aliases.clone(),
            namespaced: spec["scope"] != "Cluster",
        };
        spec["versions"].as_array().into_iter().flatten().map(kind).collect()
    }

    /// Such as `apps/v1`.
    pub fn api_version(&self) -> String {
        match self.id.group() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    pub(crate) fn is(&self, id: &ResourceId) -> bool {
        self.id == *id
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.aliases.iter().map(String::as_str).chain([self.id.plural(), &self.name])
    }

    /// Whether `word` is a name of this kind, alone or before `.GROUP` or `.VERSION.GROUP`.
    fn answers_to(&self, word: &str) -> bool {
        podsim_kube::names::refers_to_kind(word, self.names(), self.id.group(), &self.version)
    }
}

/// The kinds that a cluster serves, in discovery's order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kinds(pub Vec<Kind>);

impl Kinds {
    /// The kind that a reference such as `deploy` or `widgets.example.com` means.
    pub fn find(&self, word: &str) -> Option<&Kind> {
        let word = word.to_ascii_lowercase();
        self.0.iter().find(|kind| kind.answers_to(&word))
    }

    /// The kind of a manifest.
    pub fn of_manifest(&self, manifest: &Value) -> Option<&Kind> {
        let is_it = |kind: &&Kind| {
            manifest["kind"] == kind.name && manifest["apiVersion"] == kind.api_version()
        };
        self.0.iter().find(is_it)
    }

    /// Advice for a word that [`Self::find`] does not know.
    pub fn advice(&self, word: &str) -> String {
        match podsim_kube::suggest(word, self.0.iter().flat_map(Kind::names)) {
            Some(closest) => format!("did you mean `{closest}`?"),
            None => "a custom kind needs its CustomResourceDefinition applied first".to_owned(),
        }
    }

    /// Advice for a manifest that [`Self::of_manifest`] does not know.
    pub fn manifest_advice(&self, name: &str) -> String {
        let closest = podsim_kube::suggest(name, self.0.iter().map(|kind| kind.name.as_str()));
        match self.0.iter().find(|kind| Some(kind.name.as_str()) == closest) {
            Some(kind) => {
                format!("did you mean `apiVersion: {}`, `kind: {}`?", kind.api_version(), kind.name)
            }
            None => self.advice(name),
        }
    }
}
