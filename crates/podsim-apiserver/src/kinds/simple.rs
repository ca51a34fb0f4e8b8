//! The strategy of a kind whose rules fit in a few plain functions.

use podsim_kube::{jiff::Timestamp, names::dns_subdomain};
use serde_json::Value;

use super::{
    field_or,
    printer::{self, Printer},
};
use crate::{
    ApiError, Subresource,
    strategy::{Rules, Scale, Strategy},
    validation::{Field, metadata},
    write::WriteContext,
};

/// A field that is named after a hook of [`Strategy`] stands for that hook.
pub(super) struct Simple {
    pub rules: Rules,
    pub defaults: fn(&mut Value),
    pub prepare_create: fn(&mut Value, Timestamp),
    pub prepare_update: fn(&mut Value, &Value, Option<Subresource>, Timestamp),
    /// Checks a new object.
    pub create: fn(Field),
    /// Checks an object against the stored one.
    pub update: fn(Field, &Value),
    /// The same, for a write to the status.
    pub status: fn(Field, &Value),
    pub warnings: fn(&Value, Option<&Value>) -> Vec<String>,
    pub scale: Option<fn(&Value) -> Scale>,
    /// JSON pointers to the fields whose changes count towards the generation.
    pub desired_state: &'static [&'static str],
    pub selectable_fields: &'static [&'static str],
    pub field: fn(&Value, &str) -> String,
    pub table: &'static [Printer],
}

impl Simple {
    /// A kind that gets schema and metadata checks only.
    pub const STORED: Self = Self {
        rules: Rules::NONE,
        defaults: |_| {},
        prepare_create: |_, _| {},
        prepare_update: |_, _, _, _| {},
        create: |root| metadata::core_object(root, dns_subdomain),
        update: metadata::core_update,
        status: metadata::core_update,
        warnings: |_, _| Vec::new(),
        scale: None,
        desired_state: &["/spec"],
        selectable_fields: &[],
        field: |object, label| field_or(object, label, ""),
        table: printer::DEFAULT,
    };
}

impl Strategy for Simple {
    fn rules(&self) -> Rules {
        self.rules
    }

    fn default(&self, object: &mut Value) {
        (self.defaults)(object);
    }

    fn changes_generation(&self, object: &Value, old: &Value) -> bool {
        self.desired_state.iter().any(|path| object.pointer(path) != old.pointer(path))
    }

    fn prepare_create(&self, new: &mut Value, cx: &mut WriteContext<'_>) -> Result<(), ApiError> {
        (self.prepare_create)(new, cx.now);
        Ok(())
    }

    fn prepare_update(
        &self,
        object: &mut Value,
        old: &Value,
        subresource: Option<Subresource>,
        cx: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        (self.prepare_update)(object, old, subresource, cx.now);
        Ok(())
    }

    fn validate_create(&self, root: Field) {
        (self.create)(root);
    }

    fn validate_update(&self, root: Field, old: &Value, subresource: Option<Subresource>) {
        let rules = if subresource.is_some() { self.status } else { self.update };
        rules(root, old);
    }

    fn warnings(&self, object: &Value, old: Option<&Value>) -> Vec<String> {
        (self.warnings)(object, old)
    }

    fn scale(&self, object: &Value) -> Result<Scale, ApiError> {
        self.scale.map(|scale| scale(object)).ok_or_else(ApiError::no_such_path)
    }

    fn field(&self, object: &Value, label: &str) -> String {
        (self.field)(object, label)
    }

    fn selectable_fields(&self) -> Vec<&str> {
        self.selectable_fields.to_vec()
    }

    fn table(&self) -> &'static [Printer] {
        self.table
    }
}
