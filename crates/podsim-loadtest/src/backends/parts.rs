//! The pieces of Kubernetes objects that the backends share.

use std::collections::BTreeMap;

use k8s_openapi::{
    ByteString,
    api::{
        batch::v1::{Job, JobSpec},
        core::v1::{
            Affinity, ConfigMap, ConfigMapVolumeSource, Container, EnvFromSource, EnvVar,
            PodAffinityTerm, PodAntiAffinity, PodSpec, PodTemplateSpec, Secret, SecretEnvSource,
            Service, ServicePort, ServiceSpec, Volume, VolumeMount, WeightedPodAffinityTerm,
        },
    },
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use kube::api::ObjectMeta;

use crate::{Image, Request, settings::Tool};

pub(super) type Pairs<'a> = &'a [(&'a str, &'a str)];

pub(super) const MASTER: (&str, &str) = ("app", "loadtest-master");
pub(super) const WORKER: (&str, &str) = ("app", "loadtest-worker-pod");

pub(super) fn map(pairs: Pairs<'_>) -> Option<BTreeMap<String, String>> {
    let map = pairs.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
    (!pairs.is_empty()).then(|| map.collect())
}

pub(super) fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

pub(super) fn metadata(name: &str, labels: Pairs<'_>) -> ObjectMeta {
    ObjectMeta { name: Some(name.to_owned()), labels: map(labels), ..ObjectMeta::default() }
}

pub(super) fn binary_file(metadata: ObjectMeta, key: &str, content: &[u8]) -> ConfigMap {
    let data = [(key.to_owned(), ByteString(content.to_vec()))];
    ConfigMap { metadata, binary_data: Some(data.into()), ..ConfigMap::default() }
}

/// A file that is not UTF-8 is stored as bytes, and mounts the same.
pub(super) fn text_file(metadata: ObjectMeta, key: &str, content: &[u8]) -> ConfigMap {
    match str::from_utf8(content) {
        Ok(text) => ConfigMap { metadata, data: map(&[(key, text)]), ..ConfigMap::default() },
        Err(_) => binary_file(metadata, key, content),
    }
}

pub(super) fn secret(metadata: ObjectMeta, request: &Request<'_>) -> Secret {
    let string_data = Some(request.spec.env_vars.clone()).filter(|data| !data.is_empty());
    Secret { metadata, string_data, ..Secret::default() }
}

/// Locust's and k6's, which only a test with `envVars` has.
pub(super) fn env_secret(request: &Request<'_>) -> Option<Secret> {
    let name = format!("{}-envvar", request.name);
    // A label's value is shorter than a name may be.
    let app = name[..name.floor_char_boundary(63)].trim_end_matches('-');
    let secret = secret(metadata(&name, &[("app", app)]), request);
    secret.string_data.is_some().then_some(secret)
}

pub(super) fn env_from(secret: Option<&Secret>) -> Option<Vec<EnvFromSource>> {
    let source = SecretEnvSource { name: secret?.metadata.name.clone()?, optional: None };
    Some(vec![EnvFromSource { secret_ref: Some(source), ..EnvFromSource::default() }])
}

pub(super) fn env(pairs: Pairs<'_>, report_url: Option<&str>) -> Option<Vec<EnvVar>> {
    let report = report_url.map(|url| ("REPORT_PRESIGNED_URL", url));
    let variable = |(name, value): (&str, &str)| EnvVar {
        name: name.to_owned(),
        // The kubelet would expand `$(NAME)`.
        value: Some(value.replace('$', "$$")),
        ..EnvVar::default()
    };
    let all: Vec<_> = pairs.iter().copied().chain(report).map(variable).collect();
    (!all.is_empty()).then_some(all)
}

pub(super) fn headless_service(
    metadata: ObjectMeta,
    selector: Pairs<'_>,
    ports: &[(&str, i32)],
) -> Service {
    let port = |&(name, port): &(&str, i32)| ServicePort {
        name: Some(name.to_owned()),
        port,
        target_port: Some(IntOrString::Int(port)),
        ..ServicePort::default()
    };
    let spec = ServiceSpec {
        cluster_ip: Some("None".to_owned()),
        selector: map(selector),
        ports: Some(ports.iter().map(port).collect()),
        ..ServiceSpec::default()
    };
    Service { metadata, spec: Some(spec), ..Service::default() }
}

pub(super) fn config_volume(name: &str, config_map: &str) -> Volume {
    let source = ConfigMapVolumeSource { name: config_map.to_owned(), ..Default::default() };
    Volume { name: name.to_owned(), config_map: Some(source), ..Volume::default() }
}

pub(super) fn scratch_volume(name: &str) -> Volume {
    Volume { name: name.to_owned(), empty_dir: Some(Default::default()), ..Volume::default() }
}

pub(super) fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.to_owned(), mount_path: path.to_owned(), ..VolumeMount::default() }
}

/// One key of a volume, at `/data/KEY`.
pub(super) fn data_mount(volume: &str, key: &str) -> VolumeMount {
    VolumeMount { sub_path: Some(key.to_owned()), ..mount(volume, &format!("/data/{key}")) }
}

pub(super) fn container(name: &str, image: &Image, tool: &Tool) -> Container {
    Container {
        name: name.to_owned(),
        image: Some(image.to_string()),
        resources: tool.resources.clone(),
        ..Container::default()
    }
}

pub(super) fn always_pulled(container: Container) -> Container {
    Container { image_pull_policy: Some("Always".to_owned()), ..container }
}

pub(super) fn pod(container: Container, volumes: Vec<Volume>) -> PodSpec {
    let volumes = (!volumes.is_empty()).then_some(volumes);
    PodSpec { containers: vec![container], volumes, ..PodSpec::default() }
}

/// Workers keep to different nodes where they can.
pub(super) fn spread(pod: PodSpec) -> PodSpec {
    let pod_affinity_term = PodAffinityTerm {
        label_selector: Some(LabelSelector { match_labels: map(&[WORKER]), ..Default::default() }),
        topology_key: "kubernetes.io/hostname".to_owned(),
        ..PodAffinityTerm::default()
    };
    let terms = vec![WeightedPodAffinityTerm { weight: 1, pod_affinity_term }];
    let apart = PodAntiAffinity {
        preferred_during_scheduling_ignored_during_execution: Some(terms),
        ..PodAntiAffinity::default()
    };
    let affinity = Affinity { pod_anti_affinity: Some(apart), ..Affinity::default() };
    PodSpec { affinity: Some(affinity), ..pod }
}

/// A Job of `pods` pods that run at once.
pub(super) fn job(metadata: ObjectMeta, pods: i32, pod_labels: Pairs<'_>, pod: PodSpec) -> Job {
    let pod_metadata = ObjectMeta { labels: map(pod_labels), ..ObjectMeta::default() };
    let spec = JobSpec {
        parallelism: Some(pods),
        completions: Some(pods),
        template: PodTemplateSpec { metadata: Some(pod_metadata), spec: Some(pod) },
        ..JobSpec::default()
    };
    Job { metadata, spec: Some(spec), ..Job::default() }
}
