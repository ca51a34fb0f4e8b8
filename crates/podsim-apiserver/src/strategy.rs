//! What the one write path leaves to each kind.
//!
//! `write` lists the stages. All hooks see the version that the client asked for. A hook can read
//! other objects, and cannot write.

use podsim_kube::jiff::Timestamp;
use serde_json::Value;

use crate::{
    ApiError, Object, Subresource,
    kinds::{
        field_or,
        printer::{self, Printer},
    },
    schema::{DecodeError, Schema},
    validation::Field,
    write::WriteContext,
};

/// The ways in which kinds differ that need no code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// `metadata.generation` starts at 1 and rises when [`Strategy::changes_generation`] says so.
    pub has_generation: bool,
    /// A create keeps the status that it brings, although there is a status subresource.
    pub keeps_status_on_create: bool,
    /// An update of a missing object creates it.
    pub creates_on_update: bool,
    /// An update without a resourceVersion is refused.
    pub needs_resource_version: bool,
    /// A delete answers with the object, not with a `Status`.
    pub returns_deleted_object: bool,
    /// A delete with no policy orphans the dependents, and warns of it.
    pub orphans_by_default: bool,
    /// A delete never adds the garbage collector's finalizers.
    pub ignores_propagation: bool,
    /// The first delete only marks the object, through [`Strategy::mark_terminating`].
    pub terminates_in_place: bool,
    /// [`Strategy::prepare_create`] may add to the managed fields.
    pub credits_its_creator: bool,
    /// The paths that a write to the status cannot come to own.
    pub status_resets: &'static [&'static str],
}

impl Scale {
    /// Stands for the replicas of a custom resource that has none, as on the real server.
    pub const UNSET: i64 = i32::MIN as i64;
}

impl Rules {
    /// The default, for constants.
    pub const NONE: Self = Self {
        has_generation: false,
        keeps_status_on_create: false,
        creates_on_update: false,
        needs_resource_version: false,
        returns_deleted_object: false,
        orphans_by_default: false,
        ignores_propagation: false,
        terminates_in_place: false,
        credits_its_creator: false,
        status_resets: &["spec"],
    };
}

/// A column of what `kubectl get` prints.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub(crate) struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub type_: String,
    pub format: String,
    pub description: String,
    pub priority: i64,
}

impl Column {
    pub fn new(name: &str, type_: &str) -> Self {
        Self { name: name.into(), type_: type_.into(), ..Self::default() }
    }

    pub fn name() -> Self {
        Self { format: "name".into(), ..Self::new("Name", "string") }
    }
}

/// What a scale subresource shows.
pub(crate) struct Scale {
    pub desired: i64,
    pub current: i64,
    pub selector: String,
}

/// A kind's own rules. Every default is what a kind without the feature does.
#[expect(unused_variables, reason = "the names document the hooks")]
pub(crate) trait Strategy: Send + Sync {
    fn rules(&self) -> Rules;

    /// Checks types and drops unknown fields, whose paths it returns.
    fn decode(&self, object: &mut Value, schema: &Schema) -> Result<Vec<String>, DecodeError> {
        schema.decode(object)
    }

    /// Fills in defaults. It runs on every write, so it must be idempotent.
    fn default(&self, object: &mut Value) {}

    /// The same, for the result of an apply.
    fn default_applied(&self, object: &mut Value) {
        self.default(object);
    }

    /// Sets what the server owns. The name, uid and generation are set and the status is empty.
    fn prepare_create(
        &self,
        object: &mut Value,
        cx: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        Ok(())
    }

    /// Undoes what may not change through `subresource`. Already undone: the status on the main
    /// resource, the spec on the status subresource.
    fn prepare_update(
        &self,
        object: &mut Value,
        old: &Value,
        subresource: Option<Subresource>,
        cx: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        Ok(())
    }

    fn changes_generation(&self, object: &Value, old: &Value) -> bool {
        object["spec"] != old["spec"]
    }

    /// Checks a new object.
    fn validate_create(&self, root: Field);

    /// Checks an object against the stored one.
    fn validate_update(&self, root: Field, old: &Value, subresource: Option<Subresource>);

    /// Whether another object has taken what the preparation allocated, while the write waited.
    fn has_lost_allocation(&self, object: &Value, cx: &WriteContext<'_>) -> bool {
        false
    }

    /// Warnings on a valid write to the main resource.
    fn warnings(&self, object: &Value, old: Option<&Value>) -> Vec<String> {
        Vec::new()
    }

    /// The seconds that the object gets to shut down, for a kind that deletes gracefully.
    fn grace_period(&self, object: &Value, requested: Option<i64>) -> Option<i64> {
        None
    }

    /// See [`Rules::terminates_in_place`]. The deletion timestamp is already set.
    fn mark_terminating(&self, object: &mut Value, now: Timestamp) {}

    /// Whether something other than `metadata.finalizers` keeps a terminating object.
    fn holds_deletion(&self, object: &Value) -> bool {
        false
    }

    fn scale(&self, object: &Value) -> Result<Scale, ApiError> {
        Err(ApiError::no_such_path())
    }

    /// The path to the desired replicas.
    fn replicas_path(&self) -> Vec<String> {
        vec!["spec".into(), "replicas".into()]
    }

    /// The labels that a field selector may use, beside the name and the namespace.
    fn selectable_fields(&self) -> Vec<&str> {
        Vec::new()
    }

    /// The value of one of [`Strategy::selectable_fields`].
    fn field(&self, object: &Value, label: &str) -> String {
        field_or(object, label, "")
    }

    /// What `kubectl get` prints, for a kind whose columns are fixed and independent of each other.
    fn table(&self) -> &'static [Printer] {
        printer::DEFAULT
    }

    fn columns(&self) -> Vec<Column> {
        self.table().iter().map(Printer::column).collect()
    }

    /// One cell for each of [`Strategy::columns`].
    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        self.table().iter().map(|printer| printer.cell(object, now)).collect()
    }

    /// The `conditions` of the object's table row.
    fn row_conditions(&self, object: &Value) -> Option<Value> {
        None
    }

    /// Whether the stored bytes are not what this version serves, so that reads need [`Strategy::convert_from_stored`].
    fn needs_conversion(&self, stored: &Object) -> bool {
        false
    }

    /// Gives a stored object, still in the version that it was stored in, the defaults that it lacks.
    fn default_stored(&self, object: &mut Value) {}

    /// The `apiVersion` in which a custom resource is stored, if that is another than this one.
    fn other_storage_version(&self) -> Option<&str> {
        None
    }

    /// Turns a stored object into this version. Its `apiVersion` is already set.
    fn convert_from_stored(&self, object: &mut Value) {}

    /// Turns an object of this version into the stored one, `apiVersion` included.
    fn convert_to_stored(&self, object: &mut Value) {}
}
