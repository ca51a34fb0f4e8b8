//! The entries of `metadata.managedFields`, edited in place.

use serde_json::{Value, json};

use super::{
    Manager,
    compare::Difference,
    element::Parts,
    set::{self, Tree},
};
use crate::{
    json::{Json, timestamp},
    schema::{Schema, Type},
};

/// Beyond this many updaters, the oldest are folded into one.
pub(super) const MOST_UPDATERS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Apply,
    Update,
}

/// What tells entries apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity<'a> {
    pub(super) name: &'a str,
    /// Only updaters have an entry for each version, so this is `None` for an applier.
    pub(super) updated_at_version: Option<&'a str>,
    pub(super) subresource: &'a str,
}

impl<'a> Manager<'a> {
    pub(super) fn identity(&self, operation: Operation) -> Identity<'a> {
        let updated_at_version = (operation == Operation::Update).then_some(self.api_version);
        Identity { name: self.name, updated_at_version, subresource: self.subresource }
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    /// Everything but `fieldsV1`.
    pub(super) header: Value,
    pub(super) fields: Tree,
}

impl Entry {
    /// An entry with no time.
    pub(super) fn new(identity: Identity, api_version: &str, fields: Tree) -> Self {
        let operation = if identity.updated_at_version.is_some() { "Update" } else { "Apply" };
        let mut header =
            json!({"operation": operation, "apiVersion": api_version, "fieldsType": "FieldsV1"});
        for (key, text) in [("manager", identity.name), ("subresource", identity.subresource)] {
            header.set(key, Some(text).filter(|text| !text.is_empty()));
        }
        Self { header, fields }
    }

    fn stored(mut header: Value) -> Self {
        let fields = match header.remove("fieldsV1") {
            Value::Object(fields) => fields,
            _ => Tree::new(),
        };
        Self { header, fields }
    }

    fn from_client(mut header: Value) -> Option<Self> {
        let fields = match header.remove("fieldsV1") {
            Value::Null => Tree::new(),
            tree => set::normalised(&tree)?,
        };
        let is_valid = matches!(header["operation"].text(), "Apply" | "Update")
            && !header["apiVersion"].text().is_empty()
            && header["fieldsType"] == "FieldsV1";
        is_valid.then_some(Self { header, fields })
    }

    pub(super) fn identity(&self) -> Identity<'_> {
        Identity {
            name: self.header["manager"].text(),
            updated_at_version: (self.header["operation"] == "Update")
                .then(|| self.header["apiVersion"].text()),
            subresource: self.header["subresource"].text(),
        }
    }

    /// Appliers come first, and then the oldest. Stored times sort as text.
    fn rank(&self) -> (&str, &str, Identity<'_>) {
        (self.header["operation"].text(), self.header["time"].text(), self.identity())
    }
}

#[derive(Clone, Default)]
pub(super) struct Entries(pub(super) Vec<Entry>);

impl Entries {
    /// From a list that the server wrote.
    pub(super) fn stored(list: Value) -> Self {
        match list {
            Value::Array(entries) => Self::distinct(entries.into_iter().map(Entry::stored)),
            _ => Self::default(),
        }
    }

    pub(super) fn of(object: &Value) -> Self {
        Self::stored(object["metadata"]["managedFields"].clone())
    }

    /// From a list that a client wrote; `None` if any of it is malformed.
    pub(super) fn from_client(list: Vec<Value>) -> Option<Self> {
        list.into_iter().map(Entry::from_client).collect::<Option<Vec<_>>>().map(Self::distinct)
    }

    /// Of entries with one identity, the last counts.
    fn distinct(all: impl IntoIterator<Item = Entry>) -> Self {
        let mut entries = Self::default();
        for entry in all {
            entries.take(entry.identity());
            entries.0.push(entry);
        }
        entries
    }

    pub(super) fn find(&self, identity: Identity) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.identity() == identity)
    }

    pub(super) fn take(&mut self, identity: Identity) -> Option<Entry> {
        let at = self.0.iter().position(|entry| entry.identity() == identity)?;
        Some(self.0.remove(at))
    }

    /// Takes from every manager what has been written or removed.
    pub(super) fn disown(&mut self, difference: &Difference<'_>) {
        let (written, removed) = (difference.written(), difference.removed());
        self.0.retain_mut(|entry| {
            set::subtract(&mut entry.fields, &written);
            set::subtract(&mut entry.fields, &removed);
            !entry.fields.is_empty()
        });
    }

    /// Gives the fields that an update wrote to its manager.
    pub(super) fn record_update(&mut self, difference: &Difference<'_>, manager: &Manager) {
        self.disown(difference);
        let mut written = difference.written();
        super::drop_unowned(&mut written);
        if !written.is_empty() {
            let identity = manager.identity(Operation::Update);
            let mut entry = self
                .take(identity)
                .unwrap_or_else(|| Entry::new(identity, manager.api_version, Tree::new()));
            set::add(&mut entry.fields, written);
            entry.header.set("time", timestamp(manager.now));
            self.0.push(entry);
        }
        if self.0.len() > MOST_UPDATERS {
            self.fold_oldest_updaters();
        }
    }

    /// Folds them into `ancient-changes`, which has an entry for each version.
    fn fold_oldest_updaters(&mut self) {
        self.sort();
        let updaters =
            self.0.split_off(self.0.partition_point(|entry| entry.header["operation"] == "Apply"));
        let mut excess = updaters.len().saturating_sub(MOST_UPDATERS);
        let mut kept = Self::default();
        for mut entry in updaters {
            let version = entry.header["apiVersion"].text().to_owned();
            let bucket = Identity {
                name: "ancient-changes",
                updated_at_version: Some(&version),
                subresource: "",
            };
            let oldest = kept.0.iter().position(|older| older.header["apiVersion"] == version);
            if let Some(oldest) = oldest.filter(|_| excess > 0) {
                let mut folded = Entry::new(bucket, &version, kept.0.remove(oldest).fields);
                set::add(&mut folded.fields, entry.fields);
                folded.header.copy_from(&entry.header, "time");
                entry = folded;
                excess -= 1;
            }
            kept.0.push(entry);
        }
        self.0.append(&mut kept.0);
    }

    /// A CustomResourceDefinition may have made a field atomic since its parts were last owned.
    pub(super) fn fit_to(&mut self, schema: &Schema) {
        fn collapse(node: &mut Tree, ty: &Type) {
            for (element, child) in set::children_mut(node) {
                let ty = element.strip_prefix("f:").map_or(ty.item(), |name| ty.member(name));
                match Parts::of(ty) {
                    Parts::None => child.clear(),
                    Parts::Deduced => {}
                    Parts::Items(_) | Parts::Members => collapse(child, ty),
                }
            }
        }
        if schema.is_custom() {
            self.0.iter_mut().for_each(|entry| collapse(&mut entry.fields, schema.root()));
        }
    }

    pub(super) fn sort(&mut self) {
        self.0.sort_by(|a, b| a.rank().cmp(&b.rank()));
    }

    pub(super) fn write_to(mut self, object: &mut Value) {
        self.sort();
        let whole = |mut entry: Entry| {
            entry.header.set("fieldsV1", entry.fields);
            entry.header
        };
        let list: Vec<_> = self.0.into_iter().map(whole).collect();
        if let Some(metadata) = object.get_mut("metadata") {
            metadata.set("managedFields", Some(list).filter(|list| !list.is_empty()));
        }
    }
}
