//! Decoded pod specs, one for all the replicas of a workload.
//!
//! A pod's spec is needed for every turn of its kubelet and every write, and takes some 7 kB once
//! decoded. Replicas differ only in their node and in the name of their token's volume. So a spec
//! is kept under its text without those, and gets the pod's own each time that it is lent.

use std::{ops::Deref, sync::LazyLock};

use k8s_openapi::api::core::v1::PodSpec;
use memchr::memmem::Finder;
use podsim_apiserver::Object;

use super::recent::Recent;

const TOKEN_VOLUME: &str = "kube-api-access-";

#[derive(Default)]
pub(crate) struct Specs(Recent<Box<PodSpec>, 4096>);

pub(crate) struct LentSpec {
    pub(super) spec: PodSpec,
    pub(super) shape: Shape,
}

/// A spec's text without its names, unless it cannot be shared.
pub(super) type Shape = Option<String>;

/// What a spec's text has in the places where replicas differ.
#[derive(Default)]
struct Names<'a> {
    nodes: Vec<&'a str>,
    token_suffixes: Vec<&'a str>,
}

impl Specs {
    pub fn lend(&mut self, pod: &Object) -> Option<LentSpec> {
        let Some((shape, names)) = Names::cut_from(pod.spec_text()) else {
            return Some(LentSpec { spec: pod.spec().ok()?, shape: None });
        };
        if let Some(mut spec) = self.0.remove(&shape) {
            names.put_into(&mut spec);
            return Some(LentSpec { spec: *spec, shape: Some(shape) });
        }
        let mut spec: PodSpec = pod.spec().ok()?;
        // A selector, say, may have a key that looks like one of them.
        let are_all_placed = names.nodes.len() == spec.node_name.iter().count()
            && names.token_suffixes.len() == token_names(&mut spec).count();
        Some(LentSpec { spec, shape: are_all_placed.then_some(shape) })
    }

    pub fn take_back(&mut self, LentSpec { spec, shape }: LentSpec) {
        if let Some(shape) = shape {
            self.0.insert(shape, Box::new(spec));
        }
    }
}

impl<'a> Names<'a> {
    /// The rest of the text, and the names.
    fn cut_from(text: &'a str) -> Option<(String, Self)> {
        static OPENINGS: LazyLock<[Finder<'static>; 2]> = LazyLock::new(|| {
            let token = format!(r#""name":"{TOKEN_VOLUME}"#);
            [Finder::new(r#""nodeName":""#), Finder::new(&token).into_owned()]
        });
        let mut starts = Vec::new();
        for (opening, is_node) in OPENINGS.iter().zip([true, false]) {
            let found = opening.find_iter(text.as_bytes());
            starts.extend(found.map(|at| (at + opening.needle().len(), is_node)));
        }
        starts.sort_unstable();
        let (mut shape, mut names, mut copied) =
            (String::with_capacity(text.len()), Self::default(), 0);
        for (start, is_node) in starts {
            let (name, _) =
                text[start..].split_once('"').filter(|(name, _)| !name.contains('\\'))?;
            shape.push_str(text.get(copied..start)?);
            copied = start + name.len();
            if is_node { &mut names.nodes } else { &mut names.token_suffixes }.push(name);
        }
        shape.push_str(&text[copied..]);
        names.token_suffixes.windows(2).all(|pair| pair[0] == pair[1]).then_some((shape, names))
    }

    fn put_into(&self, spec: &mut PodSpec) {
        spec.node_name = self.nodes.first().map(|node| (*node).to_owned());
        for (name, suffix) in token_names(spec).zip(&self.token_suffixes) {
            name.replace_range(TOKEN_VOLUME.len().., suffix);
        }
    }
}

fn token_names(spec: &mut PodSpec) -> impl Iterator<Item = &mut String> {
    let containers = spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten());
    let mounts = containers.flat_map(|container| container.volume_mounts.iter_mut().flatten());
    let volumes = spec.volumes.iter_mut().flatten().map(|volume| &mut volume.name);
    mounts.map(|mount| &mut mount.name).chain(volumes).filter(|name| name.starts_with(TOKEN_VOLUME))
}

impl Deref for LentSpec {
    type Target = PodSpec;

    fn deref(&self) -> &PodSpec {
        &self.spec
    }
}

#[cfg(test)]
mod tests {
    use podsim_apiserver::ResourceId;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_pod_is_lent_its_own_spec_and_only_replicas_share_one() {
        let replica = |node: &str, suffix: &str, selector: Value| {
            let token = json!([{"name": format!("{TOKEN_VOLUME}{suffix}")}]);
            let containers = json!([{"name": "main", "volumeMounts": token}]);
            json!({"nodeName": node, "nodeSelector": selector, "containers": containers, "volumes": token})
        };
        let mut specs = Specs::default();
        for (spec, is_shared) in [
            (replica("a", "x", Value::Null), true),
            (replica("bb", "yy", Value::Null), true),
            (replica("a\"", "x", Value::Null), false),
            (replica("a", "x", json!({"nodeName": "one"})), false),
            (replica("a", "x", json!({"nodeName": "two"})), false),
            (replica("a", "x", json!({"name": "kube-api-access-x"})), false),
            (replica("a", "y", json!({"name": "kube-api-access-y"})), false),
        ] {
            let pod = Object::new(ResourceId::PODS, &json!({"spec": spec}));
            let lent = specs.lend(&pod).unwrap();
            assert_eq!((&lent.spec, lent.shape.is_some()), (&pod.spec().unwrap(), is_shared));
            specs.take_back(lent);
        }
    }
}
