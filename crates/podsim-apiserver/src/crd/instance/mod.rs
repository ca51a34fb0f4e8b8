//! The objects that a definition declares. Only a [`Converter`](crate::Converter) changes fields between versions.

mod check;
mod columns;
mod dialect;
mod formats;
mod rules;
mod shape;

use std::sync::Arc;

use podsim_kube::{jiff::Timestamp, names};
use serde_json::Value;

use self::columns::PrinterColumn;
pub(super) use self::{dialect::unchecked_rules, rules::compile_errors, shape::Shape};
use super::definition::storage_version;
use crate::{
    ApiError, FieldError, Object, Resource, ResourceId, ServedResource, Subresource,
    json::Json,
    schema::{self, DecodeError, Schema},
    strategy::{Column, Rules, Scale, Strategy},
    validation::{self, Field, metadata},
    version_rank,
    write::WriteContext,
};

/// The served versions of a definition, which was stored at `revision`.
pub(super) fn resources(definition: &Value, revision: u64) -> Vec<Arc<ServedResource>> {
    let served =
        definition["spec"]["versions"].items().iter().filter(|version| version["served"] == true);
    served.map(|version| resource(definition, version, revision)).collect()
}

/// The version in which objects are stored, whether or not it is served.
pub(super) fn stored_resource(definition: &Value) -> Option<Arc<ServedResource>> {
    Some(resource(definition, storage_version(definition)?, 0))
}

fn resource(definition: &Value, version: &Value, revision: u64) -> Arc<ServedResource> {
    let (spec, names) = (&definition["spec"], &definition["status"]["acceptedNames"]);
    let api_version =
        |version: &Value| format!("{}/{}", spec["group"].text(), version["name"].text());
    let shape = |version: &Value| Shape::of_resource(&version["schema"]["openAPIV3Schema"]);
    let storage = storage_version(definition).unwrap_or(version);
    let own_shape = shape(version);
    let strategy = Custom {
        id: ResourceId::new(spec["group"].text(), spec["names"]["plural"].text()),
        kind: names["kind"].text().to_owned(),
        api_version: api_version(version),
        storage_api_version: api_version(storage),
        storage_shape: (storage["name"] != version["name"]).then(|| shape(storage)),
        has_rules: own_shape.has_rules(),
        shape: own_shape,
        declared_at: revision,
        scale: version["subresources"]["scale"].clone(),
        columns: PrinterColumn::all(version),
        selectable: version["selectableFields"]
            .items()
            .iter()
            .map(|field| field["jsonPath"].text().trim_start_matches('.').to_owned())
            .collect(),
    };
    Arc::new(ServedResource {
        deprecation: (version["deprecated"] == true).then(|| deprecation(spec, version)),
        schema: Schema::custom(&version["schema"]["openAPIV3Schema"]).into(),
        ..ServedResource::new(Resource::declared(spec, names, version), strategy)
    })
}

fn deprecation(spec: &Value, version: &Value) -> String {
    if let Some(warning) = version["deprecationWarning"].as_str() {
        return warning.to_owned();
    }
    let name = |version: &Value| {
        format!(
            "{}/{} {}",
            spec["group"].text(),
            version["name"].text(),
            spec["names"]["kind"].text()
        )
    };
    let rank = |version: &Value| version_rank(version["name"].text());
    let current = spec["versions"]
        .items()
        .iter()
        .filter(|other| other["served"] == true && other["deprecated"] != true);
    match current.min_by_key(|other| rank(other)).filter(|best| rank(best) < rank(version)) {
        Some(best) => format!("{} is deprecated; use {}", name(version), name(best)),
        None => format!("{} is deprecated", name(version)),
    }
}

/// One version of a custom resource.
struct Custom {
    id: ResourceId,
    kind: String,
    api_version: String,
    shape: Shape,
    has_rules: bool,
    storage_api_version: String,
    /// None where this is the storage version.
    storage_shape: Option<Shape>,
    /// Objects that are older than this may lack defaults that the definition has gained.
    declared_at: u64,
    scale: Value,
    columns: Vec<PrinterColumn>,
    selectable: Vec<String>,
}

impl Custom {
    /// Reports the `errors` of the metadata and the schema, and those that only a custom resource has.
    fn validate(&self, root: Field, old: Option<&Value>, mut errors: Vec<FieldError>) {
        let object = root.value;
        if object["kind"] != self.kind {
            return root
                .get("kind")
                .invalid_value(&object["kind"], format!("must be {}", self.kind));
        }
        for key in ["specReplicasPath", "statusReplicasPath"] {
            let path = self.scale[key].text();
            match self.scale_field(object, key) {
                Value::Null => {}
                count if count.as_u64().is_some_and(|count| count <= i32::MAX as u64) => {}
                Value::Number(count) => errors.push(FieldError::invalid(
                    path,
                    count,
                    "should be a non-negative integer",
                )),
                other => {
                    let (shown, type_) = (schema::go::display(other), schema::go::type_name(other));
                    let detail = format!(
                        "{path} accessor error: {shown} is of the type {type_}, expected int64"
                    );
                    errors.push(FieldError::invalid(path, 0, detail));
                }
            }
        }
        let misleads_rules = |error: &FieldError| {
            ["NotSupported", "Required", "TooLong", "TooMany", "TypeInvalid"]
                .iter()
                .any(|reason| error.reason.ends_with(reason))
        };
        if self.has_rules && errors.iter().any(misleads_rules) {
            let detail = "some validation rules were not checked because the object was invalid; correct the existing \
                errors to complete validation";
            errors.push(FieldError::invalid("<nil>", (), detail));
        } else if self.has_rules {
            self.shape.check_rules(object, old, "", &mut errors);
        }
        root.report_all(errors);
    }

    fn scale_field<'a>(&self, object: &'a Value, key: &str) -> &'a Value {
        match self.scale[key].as_str() {
            Some(path) => path.split('.').skip(1).fold(object, |value, key| &value[key]),
            None => &Value::Null,
        }
    }
}

impl Strategy for Custom {
    fn rules(&self) -> Rules {
        Rules { has_generation: true, needs_resource_version: true, ..Rules::NONE }
    }

    fn decode(&self, object: &mut Value, _: &Schema) -> Result<Vec<String>, DecodeError> {
        let mut unknown = schema::decode_metadata(object)?;
        unknown.extend(self.shape.prune(object));
        Ok(unknown)
    }

    fn default(&self, object: &mut Value) {
        self.shape.fill(object);
    }

    fn default_applied(&self, object: &mut Value) {
        self.shape.fill_leaving(object, true);
    }

    fn prepare_create(
        &self,
        object: &mut Value,
        cx: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        let definition = cx.get(&ResourceId::CUSTOM_RESOURCE_DEFINITIONS, "", &self.id.to_string());
        if definition.is_some_and(|definition| definition.meta.is_terminating()) {
            let cause = "create not allowed while custom resource definition is terminating";
            return Err(ApiError::forbidden(&self.id, object["metadata"]["name"].text(), cause));
        }
        Ok(())
    }

    fn prepare_update(
        &self,
        object: &mut Value,
        old: &Value,
        subresource: Option<Subresource>,
        _: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        if subresource == Some(Subresource::Status) {
            let mut written = std::mem::replace(object, old.clone());
            match written.get_mut("status") {
                // An apply can leave it null, which validation is to see.
                Some(status) => object["status"] = status.take(),
                None => drop(object.remove("status")),
            }
            object["metadata"].set("managedFields", written["metadata"].remove("managedFields"));
        }
        Ok(())
    }

    fn changes_generation(&self, object: &Value, old: &Value) -> bool {
        object
            .entries()
            .chain(old.entries())
            .any(|(key, _)| key != "metadata" && object[key] != old[key])
    }

    fn validate_create(&self, root: Field) {
        let mut errors =
            validation::check(root.value, |root| metadata::object(root, names::dns_subdomain));
        errors.extend(self.shape.check(root.value, None, ""));
        self.validate(root, None, errors);
    }

    fn validate_update(&self, root: Field, old: &Value, subresource: Option<Subresource>) {
        let object = root.value;
        let mut errors = validation::check(object, |root| metadata::update(root, old));
        match (subresource, self.shape.field("status"), object.get("status")) {
            (None, ..) => errors.extend(self.shape.check(object, Some(old), "")),
            (Some(_), Some(shape), Some(status)) => {
                errors.extend(shape.check(status, old.get("status"), "status"))
            }
            _ => {}
        }
        self.validate(root, Some(old), errors);
    }

    fn warnings(&self, object: &Value, old: Option<&Value>) -> Vec<String> {
        let known = old.map(|old| old["metadata"]["finalizers"].items()).unwrap_or_default();
        let added = object["metadata"]["finalizers"]
            .items()
            .iter()
            .filter(|name| !known.contains(name))
            .map(Json::text);
        let warning = |name: &str| {
            let advice = if name.contains('.') { " including a path (/)" } else { "" };
            format!(
                "metadata.finalizers: {name:?}: prefer a domain-qualified finalizer name{advice} to avoid accidental \
                 conflicts with other finalizer writers"
            )
        };
        added
            .filter(|name| !name.contains('/') && !matches!(*name, "orphan" | "foregroundDeletion"))
            .map(warning)
            .collect()
    }

    fn scale(&self, object: &Value) -> Result<Scale, ApiError> {
        Ok(Scale {
            desired: self.scale_field(object, "specReplicasPath").as_i64().unwrap_or(Scale::UNSET),
            current: self.scale_field(object, "statusReplicasPath").int(),
            selector: self.scale_field(object, "labelSelectorPath").text().to_owned(),
        })
    }

    fn replicas_path(&self) -> Vec<String> {
        self.scale["specReplicasPath"].text().split('.').skip(1).map(str::to_owned).collect()
    }

    fn selectable_fields(&self) -> Vec<&str> {
        self.selectable.iter().map(String::as_str).collect()
    }

    fn columns(&self) -> Vec<Column> {
        [Column::name()]
            .into_iter()
            .chain(self.columns.iter().map(|own| own.column.clone()))
            .collect()
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        [object["metadata"]["name"].clone()]
            .into_iter()
            .chain(self.columns.iter().map(|column| column.cell(object, now)))
            .collect()
    }

    fn needs_conversion(&self, stored: &Object) -> bool {
        self.storage_shape.is_some()
            || stored.meta.resource_version < self.declared_at
            || stored.api_version() != self.api_version
    }

    fn default_stored(&self, object: &mut Value) {
        match &self.storage_shape {
            None => self.shape.fill(object),
            Some(shape) if object["apiVersion"] != self.api_version => shape.fill(object),
            Some(_) => {}
        }
    }

    fn other_storage_version(&self) -> Option<&str> {
        self.storage_shape.as_ref().map(|_| self.storage_api_version.as_str())
    }

    fn convert_from_stored(&self, object: &mut Value) {
        self.shape.prune(object);
    }

    fn convert_to_stored(&self, object: &mut Value) {
        object.set("apiVersion", self.storage_api_version.as_str());
        if let Some(shape) = &self.storage_shape {
            shape.prune(object);
        }
        // A real server does this on every read, which is how a new object gets its status's defaults.
        self.storage_shape.as_ref().unwrap_or(&self.shape).fill(object);
    }
}
