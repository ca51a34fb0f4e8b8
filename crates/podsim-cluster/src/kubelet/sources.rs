//! Checks that the ConfigMaps, Secrets and claims that a pod refers to are there.

use k8s_openapi::api::core::v1::{Container, KeyToPath, PodSpec, Volume};
use podsim_apiserver::{Meta, ResourceId};
use serde_json::Value;

use super::layout::slots;
use crate::frame::Context;

/// Every namespace of a real cluster has this ConfigMap, and every pod's token volume mounts it.
const ROOT_CA: &str = "kube-root-ca.crt";

#[derive(Clone, Copy, Debug)]
enum Kind {
    ConfigMap,
    Secret,
}

/// A reference to a ConfigMap or a Secret.
struct Source<'a> {
    kind: Kind,
    name: &'a str,
    optional: Option<bool>,
    keys: Vec<&'a str>,
}

enum Lack<'a> {
    Object(String),
    Key(&'a str),
}

impl<'a> Source<'a> {
    fn new(kind: Kind, name: &'a str, optional: Option<bool>) -> Self {
        Self { kind, name, optional, keys: Vec::new() }
    }

    fn key(self, key: &'a str) -> Self {
        Self { keys: vec![key], ..self }
    }

    fn items(self, items: &'a Option<Vec<KeyToPath>>) -> Self {
        Self { keys: items.iter().flatten().map(|item| item.key.as_str()).collect(), ..self }
    }

    fn lack(&self, cx: &Context, namespace: &str) -> Option<Lack<'a>> {
        let (resource, noun) = match self.kind {
            _ if self.optional == Some(true) => return None,
            Kind::ConfigMap
                if self.name == ROOT_CA && self.keys.iter().all(|key| *key == "ca.crt") =>
            {
                return None;
            }
            Kind::ConfigMap => (ResourceId::CONFIG_MAPS, "configmap"),
            Kind::Secret => (ResourceId::SECRETS, "secret"),
        };
        let Some(object) = cx.server.get(&resource, namespace, self.name) else {
            return Some(Lack::Object(format!("{noun} {:?} not found", self.name)));
        };
        let object = if self.keys.is_empty() { Value::Null } else { object.value() };
        let has =
            |key: &str| ["data", "binaryData"].iter().any(|field| object[field].get(key).is_some());
        self.keys.iter().copied().find(|key| !has(key)).map(Lack::Key)
    }
}

/// Why a container cannot be created, if it cannot.
pub(super) fn config_problem(
    cx: &Context,
    pod: &Meta,
    spec: &PodSpec,
    container: &Container,
) -> Option<String> {
    let whole = container.env_from.iter().flatten().flat_map(|from| {
        let config_map =
            from.config_map_ref.as_ref().map(|r| Source::new(Kind::ConfigMap, &r.name, r.optional));
        config_map
            .or(from.secret_ref.as_ref().map(|r| Source::new(Kind::Secret, &r.name, r.optional)))
    });
    let single = container.env.iter().flatten().filter_map(|variable| {
        let from = variable.value_from.as_ref()?;
        let (config_map, secret) = (from.config_map_key_ref.as_ref(), from.secret_key_ref.as_ref());
        let config_map =
            config_map.map(|r| Source::new(Kind::ConfigMap, &r.name, r.optional).key(&r.key));
        config_map.or(secret.map(|r| Source::new(Kind::Secret, &r.name, r.optional).key(&r.key)))
    });
    let missing = whole.chain(single).find_map(|source| {
        match (source.lack(cx, &pod.namespace)?, source.kind) {
            (Lack::Object(problem), _) => Some(problem),
            (Lack::Key(key), kind) => Some(format!(
                "couldn't find key {key} in {kind:?} {}/{}",
                pod.namespace, source.name
            )),
        }
    });
    missing.or_else(|| {
        let Meta { name, namespace, uid, .. } = pod;
        let place = || format!("pod: \"{name}_{namespace}({uid})\", container: {}", container.name);
        breaks_non_root(spec, container)
            .then(|| format!("container's runAsUser breaks non-root policy ({})", place()))
    })
}

fn breaks_non_root(spec: &PodSpec, container: &Container) -> bool {
    let (own, shared) = (container.security_context.as_ref(), spec.security_context.as_ref());
    let non_root = own
        .and_then(|own| own.run_as_non_root)
        .or(shared.and_then(|shared| shared.run_as_non_root));
    let user = own.and_then(|own| own.run_as_user).or(shared.and_then(|shared| shared.run_as_user));
    non_root == Some(true) && user == Some(0)
}

/// A message for each volume that cannot be mounted. One that no container uses is never tried.
pub(super) fn mount_problems(cx: &Context, pod: &Meta, spec: &PodSpec) -> Vec<String> {
    let is_used = |volume: &&Volume| {
        slots(spec).any(|slot| {
            slot.spec.volume_mounts.iter().flatten().any(|mount| mount.name == volume.name)
                || slot
                    .spec
                    .volume_devices
                    .iter()
                    .flatten()
                    .any(|device| device.name == volume.name)
        })
    };
    let volumes = spec.volumes.iter().flatten().filter(is_used);
    volumes
        .filter_map(|volume| {
            source_problem(cx, pod, volume).or_else(|| claim_problem(cx, pod, volume))
        })
        .collect()
}

fn source_problem(cx: &Context, pod: &Meta, volume: &Volume) -> Option<String> {
    let config_map = volume
        .config_map
        .iter()
        .map(|v| Source::new(Kind::ConfigMap, &v.name, v.optional).items(&v.items));
    let secret = volume.secret.iter().map(|v| {
        Source::new(Kind::Secret, v.secret_name.as_deref().unwrap_or_default(), v.optional)
            .items(&v.items)
    });
    let projected =
        volume.projected.iter().flat_map(|projected| &projected.sources).flatten().filter_map(
            |part| {
                let config_map = part
                    .config_map
                    .as_ref()
                    .map(|p| Source::new(Kind::ConfigMap, &p.name, p.optional).items(&p.items));
                config_map.or(part
                    .secret
                    .as_ref()
                    .map(|p| Source::new(Kind::Secret, &p.name, p.optional).items(&p.items)))
            },
        );
    let problem = config_map.chain(secret).chain(projected).find_map(|source| {
        Some(match (source.lack(cx, &pod.namespace)?, source.kind) {
            (Lack::Object(problem), _) => problem,
            (Lack::Key(key), Kind::ConfigMap) => {
                format!("configmap references non-existent config key: {key}")
            }
            (Lack::Key(key), Kind::Secret) => format!("references non-existent secret key: {key}"),
        })
    })?;
    Some(format!("MountVolume.SetUp failed for volume {:?} : {problem}", volume.name))
}

fn claim_problem(
    cx: &Context,
    pod: &Meta,
    Volume { name, persistent_volume_claim, ephemeral, .. }: &Volume,
) -> Option<String> {
    let named = persistent_volume_claim.as_ref().map(|source| source.claim_name.clone());
    let claim = named.or_else(|| ephemeral.as_ref().map(|_| format!("{}-{name}", pod.name)))?;
    let problem = match cx.server.get(&ResourceId::PERSISTENT_VOLUME_CLAIMS, &pod.namespace, &claim)
    {
        None => format!(
            "failed to fetch PVC from API server: persistentvolumeclaims {claim:?} not found"
        ),
        Some(claim) if claim.meta.is_terminating() => "PVC is being deleted".to_owned(),
        Some(claim) if claim.value()["status"]["phase"] != "Bound" => "PVC is not bound".to_owned(),
        Some(_) => return None,
    };
    Some(format!(
        "Unable to attach or mount volumes: unmounted volumes=[{name}], unattached volumes=[], failed to process \
         volumes=[{name}]: error processing PVC {}/{claim}: {problem}",
        pod.namespace
    ))
}
