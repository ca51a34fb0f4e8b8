//! A resource together with what the server needs to serve it.

use std::{
    ops::Deref,
    sync::{Arc, OnceLock},
};

use serde_json::Value;

use crate::{KubeVersion, Object, Resource, json::Json, schema::Schema, strategy::Strategy};

pub(crate) struct ServedResource {
    pub resource: Arc<Resource>,
    pub kube_version: KubeVersion,
    /// The warning that every request for this version gets.
    pub deprecation: Option<String>,
    pub strategy: Arc<dyn Strategy>,
    pub schema: OnceLock<Schema>,
}

impl Deref for ServedResource {
    type Target = Resource;

    fn deref(&self) -> &Resource {
        &self.resource
    }
}

impl ServedResource {
    pub fn new(resource: Resource, strategy: impl Strategy + 'static) -> Self {
        Self {
            resource: Arc::new(resource),
            kube_version: KubeVersion::default(),
            deprecation: None,
            strategy: Arc::new(strategy),
            schema: OnceLock::new(),
        }
    }

    /// A stored object, as this version shows it.
    pub fn value_of(&self, stored: &Object) -> Value {
        self.converted(stored, stored.value())
    }

    /// The same, without its managed fields.
    pub fn fields_of(&self, stored: &Object) -> Value {
        let mut object: Value = stored.decode().unwrap_or_default();
        object.get_mut("metadata").map(|metadata| metadata.remove("managedFields"));
        self.converted(stored, object)
    }

    fn converted(&self, stored: &Object, mut object: Value) -> Value {
        if self.strategy.needs_conversion(stored) {
            self.strategy.default_stored(&mut object);
            object.set("apiVersion", self.api_version.as_str());
            self.strategy.convert_from_stored(&mut object);
        }
        object
    }

    /// Like [`Self::value_of`], sharing the stored bytes where it can.
    pub fn object_of(&self, stored: &Arc<Object>) -> Arc<Object> {
        if self.strategy.needs_conversion(stored) {
            Arc::new(Object::new(self.id.clone(), &self.value_of(stored)))
        } else {
            stored.clone()
        }
    }

    /// Built-in schemas load on first use, so that a server starts without reading any.
    pub fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| {
            Schema::builtin(self.kube_version, &self.api_version, &self.kind).unwrap_or_else(|| {
                Schema::custom(&serde_json::json!({"x-kubernetes-preserve-unknown-fields": true}))
            })
        })
    }
}
