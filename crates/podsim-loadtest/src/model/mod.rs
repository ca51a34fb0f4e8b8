//! The `LoadTest` resource.

mod spec;
mod status;
mod tags;
mod wire;

use std::{borrow::Cow, fmt};

use k8s_openapi::{ClusterResourceScope, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, ObjectMeta},
};
use serde::{Deserialize, Serialize, Serializer, de::DeserializeOwned, ser::SerializeMap};

pub use self::{
    spec::{Csv, Image, Spec},
    status::{Launch, Launched, Phase, PodCounts, Status},
    tags::parse_tags,
};
use crate::{FieldError, secrets::MASK};

/// kubectl keeps a copy of the whole spec here.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// One run of one tool: `kangal.hellofresh.com/v1`, cluster-scoped.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct LoadTest {
    /// Its name is also that of its namespace.
    pub metadata: ObjectMeta,
    /// What to run.
    pub spec: Spec,
    /// How far it has come.
    #[serde(default, deserialize_with = "wire::null_as_default")]
    pub status: Status,
}

impl LoadTest {
    /// A test that is yet to be created.
    pub fn new(name: impl Into<String>, spec: Spec) -> Self {
        let metadata = ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() };
        Self { metadata, spec, status: Status::default() }
    }

    /// The `ownerReferences` of what belongs to it; none before it is stored.
    pub(crate) fn as_owner(&self) -> Option<Vec<OwnerReference>> {
        let owner = self.controller_owner_ref(&())?;
        Some(vec![OwnerReference { block_owner_deletion: Some(true), ..owner }])
    }

    /// Tests as they are stored, so that one that does not parse spoils no list.
    pub(crate) fn raw_api(client: Client) -> Api<DynamicObject> {
        Api::all_with(client, &ApiResource::erase::<Self>(&()))
    }
}

/// Reads the `spec` or the `status` of a stored test.
pub(crate) fn read_part<T: DeserializeOwned + Default>(
    stored: &DynamicObject,
    part: &str,
) -> Result<T, FieldError> {
    let read: Result<Option<T>, _> = serde_path_to_error::deserialize(&stored.data[part]);
    read.map(Option::unwrap_or_default).map_err(|error| {
        let path = format!("{part}.{}", error.path());
        FieldError::new(path.trim_end_matches('.'), error.inner())
    })
}

impl fmt::Debug for LoadTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut metadata = self.metadata.clone();
        if let Some(copy) = metadata.annotations.as_mut().and_then(|all| all.get_mut(LAST_APPLIED))
        {
            MASK.clone_into(copy);
        }
        f.debug_struct("LoadTest")
            .field("metadata", &metadata)
            .field("spec", &self.spec)
            .field("status", &self.status)
            .finish()
    }
}

impl Serialize for LoadTest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("apiVersion", &Self::api_version(&()))?;
        map.serialize_entry("kind", &Self::kind(&()))?;
        map.serialize_entry("metadata", &self.metadata)?;
        map.serialize_entry("spec", &self.spec)?;
        if !wire::is_default(&self.status) {
            map.serialize_entry("status", &self.status)?;
        }
        map.end()
    }
}

impl Resource for LoadTest {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "LoadTest".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        "kangal.hellofresh.com".into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "loadtests".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
