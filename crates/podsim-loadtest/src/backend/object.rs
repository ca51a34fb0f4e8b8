//! The kinds of object that a backend may want.

use std::fmt;

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod, PodSpec, Secret, Service},
};
use kube::api::{ApiResource, ObjectMeta};
use serde::Serialize;

/// An object in a test's namespace. It displays as `Job loadtest-master`, and `Debug` leaves out the
/// values of a Secret.
#[derive(Clone, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Object {
    /// A ConfigMap.
    ConfigMap(Box<ConfigMap>),
    /// A Secret.
    Secret(Box<Secret>),
    /// A PersistentVolumeClaim.
    PersistentVolumeClaim(Box<PersistentVolumeClaim>),
    /// A Service.
    Service(Box<Service>),
    /// A pod that serves the Jobs.
    Pod(Box<Pod>),
    /// A Job, which sends load or directs it.
    Job(Box<Job>),
}

macro_rules! kinds {
    ($($kind:ident),+) => {
        $(impl From<$kind> for Object {
            fn from(object: $kind) -> Self {
                Self::$kind(Box::new(object))
            }
        })+

        impl Object {
            /// Its kind, such as `Job`.
            pub fn kind(&self) -> &'static str {
                match self { $(Self::$kind(_) => stringify!($kind)),+ }
            }

            /// Its metadata.
            pub fn metadata(&self) -> &ObjectMeta {
                match self { $(Self::$kind(object) => &object.metadata),+ }
            }

            pub(crate) fn metadata_mut(&mut self) -> &mut ObjectMeta {
                match self { $(Self::$kind(object) => &mut object.metadata),+ }
            }

            pub(crate) fn resource(&self) -> ApiResource {
                match self { $(Self::$kind(_) => ApiResource::erase::<$kind>(&())),+ }
            }
        }
    };
}

kinds!(ConfigMap, Secret, PersistentVolumeClaim, Service, Pod, Job);

impl Object {
    /// Its name.
    pub fn name(&self) -> &str {
        self.metadata().name.as_deref().unwrap_or_default()
    }

    pub(crate) fn as_job(&self) -> Option<&Job> {
        if let Self::Job(job) = self { Some(job) } else { None }
    }

    pub(crate) fn is_pod(&self) -> bool {
        matches!(self, Self::Pod(_))
    }

    /// The pod, or the template of a Job's pods.
    pub(crate) fn pod_mut(&mut self) -> Option<(&mut ObjectMeta, &mut PodSpec)> {
        match self {
            Self::Pod(pod) => Some((&mut pod.metadata, pod.spec.as_mut()?)),
            Self::Job(job) => {
                let template = &mut job.spec.as_mut()?.template;
                Some((template.metadata.get_or_insert_default(), template.spec.as_mut()?))
            }
            _ => None,
        }
    }

    /// How many pods it runs at once.
    pub(crate) fn pod_count(&self) -> i32 {
        self.as_job().map_or(self.is_pod().into(), super::job::width)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ConfigMap(object) => object.fmt(f),
            Self::Secret(secret) => {
                f.debug_struct("Secret").field("metadata", &secret.metadata).finish_non_exhaustive()
            }
            Self::PersistentVolumeClaim(object) => object.fmt(f),
            Self::Service(object) => object.fmt(f),
            Self::Pod(object) => object.fmt(f),
            Self::Job(object) => object.fmt(f),
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.name())
    }
}
