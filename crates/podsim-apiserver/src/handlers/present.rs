//! Turns stored objects into the version and the form that the client asked for.

use std::sync::Arc;

use podsim_kube::Clock;
use serde_json::{Value, json};

use super::{Handler, table::table};
use crate::{Answer, ApiError, Form, Object, Page, ServedResource, Subresource};

pub(super) struct Presenter {
    pub resource: Arc<ServedResource>,
    pub form: Form,
    clock: Clock,
}

impl Presenter {
    pub fn object(&self, stored: &Arc<Object>) -> Arc<Object> {
        match self.form {
            Form::Whole => self.resource.object_of(stored),
            Form::Metadata => self.at_rest(&metadata_only(&self.resource.value_of(stored))),
            Form::Table(content) => {
                let metadata = json!({"resourceVersion": stored.meta.resource_version.to_string()});
                let rows = std::slice::from_ref(stored);
                self.at_rest(&table(&self.resource, rows, metadata, content, self.clock.now()))
            }
        }
    }

    pub fn list(&self, mut items: Vec<Arc<Object>>, mut metadata: Value) -> Answer {
        let resource = &self.resource;
        let (kind, api_version) = match self.form {
            Form::Table(content) => {
                let table = table(resource, &items, metadata, content, self.clock.now());
                return Answer::Object(self.at_rest(&table));
            }
            Form::Whole => (resource.list_kind.as_str(), resource.api_version.as_str()),
            Form::Metadata => ("PartialObjectMetadataList", "meta.k8s.io/v1"),
        };
        if resource.is_custom && self.form == Form::Whole && metadata["continue"].is_null() {
            metadata["continue"] = "".into();
        }
        items.iter_mut().for_each(|item| *item = self.object(item));
        Answer::List(Page {
            kind: kind.to_owned(),
            api_version: api_version.to_owned(),
            metadata,
            items,
            items_have_types: resource.is_custom || self.form != Form::Whole,
        })
    }

    fn at_rest(&self, object: &Value) -> Arc<Object> {
        Arc::new(Object::new(self.resource.id.clone(), object))
    }
}

pub(super) fn metadata_only(object: &Value) -> Value {
    json!({"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": object["metadata"]})
}

impl Handler<'_> {
    pub(super) fn presenter(&self) -> Presenter {
        let (resource, clock) = (self.target.resource.clone(), self.server.clock().clone());
        Presenter { resource, form: self.form, clock }
    }

    /// One stored object, as the target shows it.
    pub(super) async fn present(&self, mut stored: Arc<Object>) -> Result<Arc<Object>, ApiError> {
        let (resource, presenter) = (&self.target.resource, self.presenter());
        self.conversion.to_served(resource, [&mut stored]).await?;
        if self.target.subresource == Some(Subresource::Scale) {
            return Ok(presenter.at_rest(&resource.scale_of(&resource.value_of(&stored))?));
        }
        Ok(presenter.object(&stored))
    }
}
