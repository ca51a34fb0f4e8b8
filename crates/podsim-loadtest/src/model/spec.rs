//! What a test asks for.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use super::wire::{self, is_default, null_as_default};
use crate::secrets::{MASK, without_credentials};

/// What to run. It cannot be edited once the test exists.
///
/// `Debug` leaves out its files, the values of its environment and the credentials in its URL.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Spec {
    /// The backend: `Fake`, `JMeter`, `Locust`, `K6`, `Ghz` or one of your own.
    #[serde(rename = "type")]
    pub type_: String,
    /// Whether a [`Submission`](crate::Submission) replaces the tests of the same `test_file`. It is
    /// not stored.
    #[serde(skip_serializing_if = "is_default")]
    pub overwrite: bool,
    /// The image of the master, or of the only kind of pod that the tool has.
    pub master_config: Image,
    /// The image of the workers.
    pub worker_config: Image,
    /// How many pods send load.
    #[serde(deserialize_with = "null_as_default")]
    pub distributed_pods: i32,
    /// A submission labels the test `test-tag-KEY` for each.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub tags: BTreeMap<String, String>,
    /// The tool's script or plan.
    #[serde(with = "wire::bytes")]
    pub test_file: Vec<u8>,
    /// CSV for JMeter, a protoset for ghz, and any file for k6.
    #[serde(with = "wire::bytes", skip_serializing_if = "is_default")]
    pub test_data: Vec<u8>,
    /// The environment of the tool.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub env_vars: BTreeMap<String, String>,
    /// Locust's host.
    #[serde(rename = "targetURL", skip_serializing_if = "is_default")]
    pub target_url: String,
    /// How long Locust or k6 runs; zero leaves that to the script.
    #[serde(with = "wire::nanoseconds", skip_serializing_if = "is_default")]
    pub duration: Duration,
    /// How many failed pods each Job may replace. Each replacement sends its load again.
    #[serde(skip_serializing_if = "is_default")]
    pub backoff_limit: u16,
    /// How JMeter's `test_data` is split.
    #[serde(skip_serializing_if = "is_default")]
    pub csv: Csv,
}

impl Spec {
    /// A spec with the three fields that are required.
    pub fn new(type_: &str, distributed_pods: i32, test_file: impl Into<Vec<u8>>) -> Self {
        let (type_, test_file) = (type_.to_owned(), test_file.into());
        Self { type_, distributed_pods, test_file, ..Self::default() }
    }
}

impl fmt::Debug for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let env_vars: BTreeMap<_, _> = self.env_vars.keys().map(|name| (name, MASK)).collect();
        f.debug_struct("Spec")
            .field("type_", &self.type_)
            .field("overwrite", &self.overwrite)
            .field("master_config", &self.master_config)
            .field("worker_config", &self.worker_config)
            .field("distributed_pods", &self.distributed_pods)
            .field("tags", &self.tags)
            .field("test_file", &format_args!("{} bytes", self.test_file.len()))
            .field("test_data", &format_args!("{} bytes", self.test_data.len()))
            .field("env_vars", &env_vars)
            .field("target_url", &without_credentials(&self.target_url))
            .field("duration", &self.duration)
            .field("backoff_limit", &self.backoff_limit)
            .field("csv", &self.csv)
            .finish()
    }
}

/// A container image. It displays as `image:tag`, or without a tag as `image`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Image {
    /// The repository.
    pub image: String,
    /// The tag.
    pub tag: String,
}

impl Image {
    /// The image `image:tag`.
    pub fn new(image: impl Into<String>, tag: impl Into<String>) -> Self {
        Self { image: image.into(), tag: tag.into() }
    }

    /// This image if it names a repository. Otherwise it is `default`, with this tag if there is one.
    #[must_use]
    pub fn or(&self, default: &Self) -> Self {
        match (&*self.image, &*self.tag) {
            ("", "") => default.clone(),
            ("", tag) => Self::new(&default.image, tag),
            _ => self.clone(),
        }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.tag {
            "" => f.write_str(&self.image),
            tag => write!(f, "{}:{tag}", self.image),
        }
    }
}

/// The form of JMeter's test data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Csv {
    /// What separates fields; a comma unless given.
    #[serde(skip_serializing_if = "is_default")]
    pub delimiter: Option<char>,
    /// Whether the first row is a header, which every worker gets.
    #[serde(skip_serializing_if = "is_default")]
    pub repeat_header: bool,
}
