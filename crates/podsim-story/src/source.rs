//! A part of a scenario that a test gives as text or as values.

use serde::Serialize;

use crate::{ClusterSpec, Step, WriteError};

/// A part of a scenario: YAML text, or the values that such text stands for.
#[derive(Clone, Debug)]
pub enum Source<T> {
    /// The part as a scenario file spells it.
    Yaml(String),
    /// The part as values.
    Values(T),
}

impl<T: Serialize> Source<T> {
    /// The part as text. Values pass through it to get a file's checks, and lines that a failure can show.
    ///
    /// # Errors
    /// If an expectation has two checks of one kind.
    pub fn to_yaml(&self) -> Result<String, WriteError> {
        match self {
            Self::Yaml(text) => Ok(text.clone()),
            Self::Values(values) => podsim_kube::yaml::to_string(values),
        }
    }
}

impl<S: Into<String>> From<S> for Source<ClusterSpec> {
    fn from(yaml: S) -> Self {
        Self::Yaml(yaml.into())
    }
}

impl From<ClusterSpec> for Source<ClusterSpec> {
    fn from(cluster: ClusterSpec) -> Self {
        Self::Values(cluster)
    }
}

impl<S: AsRef<str> + ?Sized> From<&S> for Source<Vec<Step>> {
    fn from(yaml: &S) -> Self {
        Self::Yaml(yaml.as_ref().to_owned())
    }
}

impl<S: Into<Step>> From<Vec<S>> for Source<Vec<Step>> {
    fn from(steps: Vec<S>) -> Self {
        Self::Values(steps.into_iter().map(Into::into).collect())
    }
}

impl<S: Into<Step>, const N: usize> From<[S; N]> for Source<Vec<Step>> {
    fn from(steps: [S; N]) -> Self {
        Vec::from(steps).into()
    }
}
