//! The strategy of a kind whose rules fit in a few plain functions.

use podsim_kube::names::dns_subdomain;
use serde_json::Value;

use super::printer::{self, Printer};
use crate::{
    FieldError, Subresource,
    strategy::{Rules, Strategy},
    validation::{Field, check, metadata},
};

pub(super) struct Simple {
    pub rules: Rules,
    pub defaults: fn(&mut Value),
    /// Checks a new object.
    pub create: fn(Field),
    /// Checks an object against the stored one.
    pub update: fn(Field, &Value),
    /// JSON pointers to the fields whose changes count towards the generation.
    pub desired_state: &'static [&'static str],
    pub selectable_fields: &'static [&'static str],
    pub table: &'static [Printer],
}

impl Simple {
    /// A kind that gets schema and metadata checks only.
    pub const STORED: Self = Self {
        rules: Rules::NONE,
        defaults: |_| {},
        create: |root| metadata::core_object(root, dns_subdomain),
        update: metadata::core_update,
        desired_state: &["/spec"],
        selectable_fields: &[],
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

    fn validate_create(&self, object: &Value) -> Vec<FieldError> {
        check(object, self.create)
    }

    fn validate_update(
        &self,
        object: &Value,
        old: &Value,
        subresource: Option<Subresource>,
    ) -> Vec<FieldError> {
        let rules = if subresource.is_some() { metadata::core_update } else { self.update };
        check(object, |root| rules(root, old))
    }

    fn selectable_fields(&self) -> Vec<&str> {
        self.selectable_fields.to_vec()
    }

    fn table(&self) -> &'static [Printer] {
        self.table
    }
}
