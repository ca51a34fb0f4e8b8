//! Converting custom resources between versions whose fields differ, as a conversion webhook does.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use crate::{ApiError, ApiServer, Object, ResourceId, ServedResource};

/// Converts custom resources. The server calls it with no lock on its store.
pub trait Converter: Send + Sync {
    /// Whether the versions of this resource need converting. Otherwise only `apiVersion` changes.
    fn matches(&self, resource: &ResourceId) -> bool;

    /// Gives `objects` in `api_version`, in the same order.
    ///
    /// # Errors
    /// An error fails the read or the write that needed the objects.
    fn convert<'a>(
        &'a self,
        objects: Vec<Value>,
        api_version: &'a str,
    ) -> BoxFuture<'a, Result<Vec<Value>, ApiError>>;
}

/// The converter of one resource, if it has one.
#[derive(Clone, Default)]
pub(crate) struct Conversion(Option<Arc<dyn Converter>>);

impl Conversion {
    pub fn of(server: &ApiServer, resource: &ServedResource) -> Self {
        let converter = if resource.is_custom { server.state().converter.clone() } else { None };
        Self(converter.filter(|converter| converter.matches(&resource.id)))
    }

    pub fn is_needed(&self) -> bool {
        self.0.is_some()
    }

    /// Replaces each stored object that is in another version than `resource`.
    pub async fn to_served(
        &self,
        resource: &ServedResource,
        objects: impl IntoIterator<Item = &mut Arc<Object>>,
    ) -> Result<(), ApiError> {
        let Some(converter) = &self.0 else { return Ok(()) };
        let others: Vec<_> =
            objects.into_iter().filter(|it| it.api_version() != resource.api_version).collect();
        let mut values: Vec<_> = others.iter().map(|object| object.value()).collect();
        values.iter_mut().for_each(|value| resource.strategy.default_stored(value));
        let values = convert(&**converter, values, &resource.api_version).await?;
        for (object, value) in others.into_iter().zip(values) {
            *object = Arc::new(Object::new(object.resource.clone(), &value));
        }
        Ok(())
    }

    /// Turns an object of `resource` into the version that is stored.
    pub async fn to_stored(
        &self,
        resource: &ServedResource,
        mut object: Value,
    ) -> Result<Value, ApiError> {
        if let Some(converter) = &self.0
            && let Some(stored) = resource.strategy.other_storage_version()
        {
            object = convert(&**converter, vec![object], stored).await?.swap_remove(0);
        }
        resource.strategy.convert_to_stored(&mut object);
        Ok(object)
    }
}

async fn convert(
    converter: &dyn Converter,
    objects: Vec<Value>,
    api_version: &str,
) -> Result<Vec<Value>, ApiError> {
    let count = objects.len();
    let converted = match count {
        0 => objects,
        _ => converter.convert(objects, api_version).await?,
    };
    let is_converted = |it: &Value| it["apiVersion"] == api_version && it["metadata"].is_object();
    if converted.len() != count || !converted.iter().all(is_converted) {
        let cause = format!("the conversion did not return each object in {api_version}");
        return Err(ApiError::internal(cause));
    }
    Ok(converted)
}
