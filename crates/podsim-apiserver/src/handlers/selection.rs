//! Which objects a list or a watch is about: its namespace, label selector and field selector.

use std::sync::Arc;

use podsim_kube::Selector;

use super::Handler;
use crate::{ApiError, FieldTest, ListOptions, Object, ServedResource};

pub(super) struct Selection {
    resource: Arc<ServedResource>,
    namespace: String,
    labels: Selector,
    fields: Vec<FieldTest>,
}

impl Handler<'_> {
    pub(super) fn selection(&self, options: ListOptions) -> Result<Selection, ApiError> {
        let (resource, ListOptions { labels, mut fields, .. }) =
            (self.target.resource.clone(), options);
        for test in &fields {
            check_selectable(&resource, &test.label)?;
        }
        if !self.target.name.is_empty() {
            fields.push(FieldTest {
                label: "metadata.name".into(),
                value: self.target.name.into(),
                equals: true,
            });
        }
        Ok(Selection { resource, namespace: self.target.namespace.to_owned(), labels, fields })
    }
}

impl Selection {
    pub fn namespace(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }

    pub fn is_one_object(&self) -> bool {
        (self.namespace().is_some() || !self.resource.namespaced)
            && self.fields.iter().any(|test| test.equals && test.label == "metadata.name")
    }

    pub fn has_selectors(&self) -> bool {
        !self.labels.is_empty() || !self.fields.is_empty()
    }

    pub fn matches(&self, object: &Object) -> bool {
        let mut parsed = None;
        let mut holds = |test: &FieldTest| match test.label.as_str() {
            "metadata.name" => object.meta.name == test.value,
            "metadata.namespace" => object.meta.namespace == test.value,
            label => {
                let parsed = parsed.get_or_insert_with(|| self.resource.fields_of(object));
                self.resource.strategy.field(parsed, label) == test.value
            }
        };
        self.namespace().is_none_or(|namespace| namespace == object.meta.namespace)
            && self.labels.matches(&object.meta.labels)
            && self.fields.iter().all(|test| holds(test) == test.equals)
    }
}

fn check_selectable(resource: &ServedResource, label: &str) -> Result<(), ApiError> {
    let own = resource.strategy.selectable_fields();
    let has_own_rule = resource.is_custom || !own.is_empty();
    let is_common = label == "metadata.name"
        || label == "metadata.namespace" && (resource.namespaced || !has_own_rule);
    if is_common || own.contains(&label) {
        Ok(())
    } else if resource.id.group() == "resource.k8s.io" && has_own_rule {
        Err(ApiError::bad_request(format!(
            "field label not supported for {}, Kind={}: {label}",
            resource.api_version, resource.kind
        )))
    } else if has_own_rule {
        Err(ApiError::bad_request(format!("field label not supported: {label}")))
    } else {
        Err(ApiError::bad_request(format!(
            r#"{label:?} is not a known field selector: only "metadata.name", "metadata.namespace""#
        )))
    }
}
