//! The `BatchSandbox` resource, and its lists of pods.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::json;

use super::{Identity, annotation, keys, read};

#[derive(Clone, Debug)]
pub(crate) struct Sandbox {
    pub id: Identity,
    /// The pool that it asks for.
    pub pool_ref: Option<String>,
    /// The pool that has lent it pods.
    pub lender: Option<String>,
    pub replicas: usize,
    pub expires: Option<Timestamp>,
    pub finalizers: Vec<String>,
    pub granted: PodList,
    pub given_back: PodList,
    pub released: PodList,
    pub lost: PodList,
    /// What is malformed.
    pub mistakes: Vec<String>,
}

/// Names in the order in which they were added, each once.
#[derive(Clone, Debug, Default)]
pub(crate) struct PodList {
    order: Vec<String>,
    members: BTreeSet<String>,
    /// The annotation is malformed.
    pub is_guess: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    replicas: Option<usize>,
    expire_time: Option<Timestamp>,
}

#[derive(Deserialize)]
struct WireList {
    pods: Option<Vec<String>>,
}

impl Sandbox {
    pub fn read(object: &DynamicObject) -> Self {
        let mut mistakes = Vec::new();
        let mut list = |key: &str| {
            let Some(text) = annotation(&object.metadata, key) else { return PodList::default() };
            PodList::parse(text).unwrap_or_else(|cause| {
                mistakes.push(format!("annotation {key}: {cause}"));
                PodList::guess(text)
            })
        };
        let [granted, given_back, released, lost] =
            [keys::GRANTED, keys::GIVEN_BACK, keys::RELEASED, keys::LOST].map(&mut list);
        let raw = &object.data["spec"];
        let spec = read::<Option<Spec>>("spec", raw).map_err(|mistake| mistakes.push(mistake));
        let spec = spec.ok().flatten().unwrap_or_default();
        // A sandbox with a template of its own, or one that leaves the choice open, is not ours.
        let pool_ref = raw["poolRef"]
            .as_str()
            .filter(|name| !matches!(*name, "" | "*") && raw["template"].is_null());
        Self {
            id: Identity::of("BatchSandbox", &object.metadata),
            pool_ref: pool_ref.map(str::to_owned),
            lender: annotation(&object.metadata, keys::LENDER).map(str::to_owned),
            replicas: spec.replicas.unwrap_or_default(),
            expires: spec.expire_time,
            finalizers: object.metadata.finalizers.clone().unwrap_or_default(),
            granted,
            given_back,
            released,
            lost,
            mistakes,
        }
    }

    /// The pool that looks after it. Once it has pods, an edit of `poolRef` does not move it.
    pub fn pool(&self) -> Option<&str> {
        self.lender.as_deref().or(self.pool_ref.as_deref())
    }

    /// The pods that it was granted and whose recycling is not done.
    pub fn held(&self) -> impl Iterator<Item = &str> {
        self.granted.iter().filter(|pod| !self.released.contains(pod))
    }

    pub fn gives_back(&self, pod: &str) -> bool {
        self.id.is_terminating || self.given_back.contains(pod)
    }

    /// Whether a list has the name. Lists only grow, so such a pod cannot be granted to it again.
    pub fn mentions(&self, pod: &str) -> bool {
        [&self.granted, &self.given_back, &self.released].iter().any(|list| list.contains(pod))
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == keys::FINALIZER)
    }
}

impl PodList {
    fn parse(text: &str) -> serde_json::Result<Self> {
        let list: WireList = serde_json::from_str(text)?;
        Ok(Self::default().with(list.pods.iter().flatten().map(String::as_str)))
    }

    /// Every word that could be a pod's name.
    fn guess(text: &str) -> Self {
        let is_gap = |c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.';
        let words = text.split(is_gap).filter(|word| !word.is_empty());
        Self { is_guess: true, ..Self::default() }.with(words)
    }

    pub fn with<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut list = self.clone();
        for name in names {
            if list.members.insert(name.to_owned()) {
                list.order.push(name.to_owned());
            }
        }
        list
    }

    pub fn contains(&self, name: &str) -> bool {
        self.members.contains(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.order.iter().map(String::as_str)
    }

    pub fn to_annotation(&self) -> String {
        json!({"pods": self.order}).to_string()
    }
}
