//! The releases of Kubernetes that podsim models.

/// A release of Kubernetes. It decides which kinds a server has, and their fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KubeVersion {
    /// Kubernetes 1.34.
    #[default]
    V1_34,
}

impl KubeVersion {
    /// The 34 of 1.34.
    pub fn minor(self) -> u32 {
        match self {
            Self::V1_34 => 34,
        }
    }

    /// The patch release that podsim was compared with, such as `v1.34.3`.
    pub fn git_version(self) -> &'static str {
        match self {
            Self::V1_34 => "v1.34.3",
        }
    }
}
