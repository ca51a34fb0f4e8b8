//! Image names, and which images a node has.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::jiff::Timestamp;
use rand::{Rng, SeedableRng};

use crate::{
    behavior::{Pull, PullFailure},
    frame::time,
};

const DEFAULT_REGISTRY: &str = "docker.io";

/// An image, shared by all the processes that run it.
pub(super) struct Image {
    /// As a pod's spec writes it.
    pub name: String,
    pub id: String,
}

/// A digest or a container ID: 64 hexadecimal digits that follow from `seed`.
pub(super) fn hex_id(seed: u64) -> String {
    let mut digits = rand_pcg::Pcg64Mcg::seed_from_u64(seed);
    let [a, b, c, d] = [(); 4].map(|()| digits.next_u64());
    format!("{a:016x}{b:016x}{c:016x}{d:016x}")
}

/// An image's name, taken apart.
#[derive(Debug, PartialEq)]
pub(super) struct Reference<'a> {
    registry: &'a str,
    repository: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Reference<'a> {
    /// The error is the kubelet's text for `InvalidImageName`.
    pub fn parse(name: &'a str) -> Result<Self, String> {
        let (rest, digest) = name.split_once('@').map_or((name, None), |(a, b)| (a, Some(b)));
        let is_host = |first: &str| first == "localhost" || first.contains(['.', ':']);
        let (registry, rest) = rest
            .split_once('/')
            .filter(|(first, _)| is_host(first))
            .unwrap_or((DEFAULT_REGISTRY, rest));
        let (repository, tag) = rest.split_once(':').map_or((rest, None), |(a, b)| (a, Some(b)));
        let reference = Self { registry, repository, tag, digest };
        let detail = if repository.chars().any(char::is_uppercase) {
            format!(": repository name ({}) must be lowercase", reference.path())
        } else if reference.is_well_formed() {
            return Ok(reference);
        } else {
            String::new()
        };
        Err(format!(
            "Failed to apply default image tag {name:?}: couldn't parse image name {name:?}: \
             invalid reference format{detail}"
        ))
    }

    fn is_well_formed(&self) -> bool {
        let made_of = |text: &str, punctuation: &str| {
            !text.is_empty()
                && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
        };
        let is_component = |text: &str| {
            made_of(text, "._-")
                && !text.starts_with(['.', '_', '-'])
                && !text.ends_with(['.', '_', '-'])
        };
        let is_tag =
            |tag: &str| made_of(tag, "._-") && !tag.starts_with(['.', '-']) && tag.len() <= 128;
        let is_digest = |digest: &str| {
            digest.split_once(':').is_some_and(|(algorithm, hex)| {
                made_of(algorithm, "")
                    && hex.len() >= 32
                    && hex.chars().all(|c| c.is_ascii_hexdigit())
            })
        };
        made_of(self.registry, ".-:[]")
            && self.repository.split('/').all(is_component)
            && self.tag.is_none_or(is_tag)
            && self.digest.is_none_or(is_digest)
    }

    /// Its path at the registry.
    fn path(&self) -> String {
        let official = self.registry == DEFAULT_REGISTRY && !self.repository.contains('/');
        format!("{}{}", if official { "library/" } else { "" }, self.repository)
    }

    /// What the runtime says when a pull fails.
    pub fn pull_error(&self, failure: PullFailure) -> String {
        let (registry, path) = (self.registry, self.path());
        let version = self.digest.or(self.tag).unwrap_or("latest");
        let full =
            format!("{registry}/{path}{}{version}", if self.digest.is_some() { '@' } else { ':' });
        let failed = format!(
            "failed to pull and unpack image {full:?}: failed to resolve reference {full:?}"
        );
        match failure {
            PullFailure::NotFound => {
                format!("rpc error: code = NotFound desc = {failed}: {full}: not found")
            }
            PullFailure::Unreachable => format!(
                "{failed}: failed to do request: Head \"https://{registry}/v2/{path}/manifests/{version}\": \
                 dial tcp 192.0.2.1:443: connect: connection refused"
            ),
        }
    }
}

/// The images that one node has pulled or tried to.
#[derive(Default)]
pub(super) struct Pulls(BTreeMap<String, Pulled>);

#[derive(Default)]
struct Pulled {
    failures: u32,
    arrives: Option<Timestamp>,
}

/// How one attempt goes.
pub(super) struct PullOutcome {
    pub ends: Timestamp,
    pub failure: Option<PullFailure>,
}

impl Pulls {
    pub fn has(&self, image: &str, now: Timestamp) -> bool {
        self.0.get(image).and_then(|pulled| pulled.arrives).is_some_and(|arrives| arrives <= now)
    }

    /// Starts an attempt. One that succeeds shares the layers that are there or on their way.
    pub fn attempt(&mut self, image: &str, pull: Pull, now: Timestamp) -> PullOutcome {
        let pulled = self.0.entry(image.to_owned()).or_default();
        let ends = time::after(now, pull.takes);
        let failure = pull.fails.filter(|_| pull.times.is_none_or(|times| pulled.failures < times));
        if failure.is_some() {
            pulled.failures = pulled.failures.saturating_add(1);
            return PullOutcome { ends, failure };
        }
        PullOutcome { ends: now.max(*pulled.arrives.get_or_insert(ends)), failure }
    }
}

/// The `Pulled` event's text.
pub(super) fn pulled_message(image: &str, took: Duration) -> String {
    let took = podsim_kube::duration::format_go(took);
    format!(
        "Successfully pulled image {image:?} in {took} ({took} including waiting). Image size: 0 bytes."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_checked_as_a_registry_would() {
        let digest = format!("app@sha256:{}", hex_id(1));
        for valid in ["nginx", "game:1.2_RC-1", "localhost:5000/a/b-c", "Quay.io/app:v1", &digest] {
            assert!(Reference::parse(valid).is_ok(), "{valid}");
        }
        for invalid in
            ["app:", "app::1", "a//b", "-app", "app:-1", "app@sha256:12", "my app", "${image}"]
        {
            assert!(
                Reference::parse(invalid).unwrap_err().ends_with("reference format"),
                "{invalid}"
            );
        }
        assert!(
            Reference::parse("App:1").unwrap_err().ends_with("(library/App) must be lowercase")
        );
    }

    #[test]
    fn a_failed_pull_names_the_image_in_full() {
        let error = Reference::parse("nginx").unwrap().pull_error(PullFailure::NotFound);
        assert!(error.ends_with(": docker.io/library/nginx:latest: not found"), "{error}");
    }
}
