//! The schemas of one document: those of its kinds, and of all that they refer to.

use serde_json::{Map, Value, json};

use crate::{
    json::Json,
    schema::{Definition, Field, ListKind, Raw, Scalar, Schema, Shape, Type},
};

#[derive(Default)]
pub(super) struct Components(Map<String, Value>);

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

impl Components {
    pub(super) fn into_schemas(self) -> Map<String, Value> {
        self.0
    }

    /// Returns a reference to the kind, which is given by its group, version and name.
    pub(super) fn add_kind(&mut self, schema: &Schema, kind: &Value) -> Value {
        let Some(declared) = schema.declared() else { return self.of_type(schema.root()) };
        let labels =
            kind["group"].text().rsplit('.').chain([kind["version"].text(), kind["kind"].text()]);
        let name = labels.collect::<Vec<_>>().join(".");
        let mut published = declared.clone();
        let mut properties: Value = published.remove("properties");
        for key in ["apiVersion", "kind", "metadata"] {
            properties.set(key, schema.root().field(key).map(|field| self.of_field(field)));
        }
        published.set("properties", properties);
        published.set("x-kubernetes-group-version-kind", json!([kind]));
        self.0.insert(name.clone(), published);
        reference(&name)
    }

    fn of_struct(&mut self, definition: &Definition) -> Value {
        let mut parts = definition.name.split('.');
        let (package, version, kind) = (parts.next(), parts.next(), parts.next());
        let prefix = match package {
            Some("meta") => "apimachinery.pkg.apis",
            Some("apiextensions") => "apiextensions-apiserver.pkg.apis",
            Some("apiregistration") => "kube-aggregator.pkg.apis",
            _ => "api",
        };
        let name = format!("io.k8s.{prefix}.{}", definition.name);
        if !self.0.contains_key(&name) {
            // Its place is taken first, as it may refer to itself.
            self.0.insert(name.clone(), Value::Null);
            let fields = &definition.members().fields;
            let properties: Map<_, _> =
                fields.iter().map(|field| (field.name.clone(), self.of_field(field))).collect();
            let required: Vec<_> = fields
                .iter()
                .filter(|field| field.is_required)
                .map(|field| field.name.as_str())
                .collect();
            let mut schema = json!({"type": "object", "properties": properties});
            schema.set("required", Some(required).filter(|names| !names.is_empty()));
            schema.set("x-kubernetes-map-type", definition.is_atomic().then_some("atomic"));
            let kinds = definition
                .group()
                .map(|group| json!([{"group": group, "version": version, "kind": kind}]));
            schema.set("x-kubernetes-group-version-kind", kinds);
            self.0.insert(name.clone(), schema);
        }
        reference(&name)
    }

    fn of_field(&mut self, field: &Field) -> Value {
        let mut schema = self.inner(&field.ty);
        schema.set("default", field.default.clone());
        schema.set(
            "x-kubernetes-patch-strategy",
            Some(field.patch_strategy).filter(|it| !it.is_empty()),
        );
        schema.set("x-kubernetes-patch-merge-key", field.merge_key);
        if let Some(choices) = field.choices {
            let inner =
                ["items", "additionalProperties"].into_iter().find(|key| schema.get(key).is_some());
            let chosen = match inner {
                Some(key) => &mut schema[key],
                None => &mut schema,
            };
            chosen.set("enum", choices.split('|').collect::<Vec<_>>());
        }
        schema
    }

    /// A reference may have nothing beside it, so one that might is wrapped.
    fn inner(&mut self, ty: &Type) -> Value {
        let schema = self.of_type(ty);
        if schema.get("$ref").is_some() { json!({"allOf": [schema]}) } else { schema }
    }

    fn of_type(&mut self, ty: &Type) -> Value {
        match &ty.shape {
            Shape::Scalar(scalar) => self.of_scalar(*scalar),
            Shape::List(list) => {
                let (list_type, keys) = match &list.kind {
                    ListKind::Atomic => ("atomic", None),
                    ListKind::Set => ("set", None),
                    ListKind::Map(keys) => ("map", Some(keys.clone())),
                };
                let mut schema = json!({"type": "array", "items": self.inner(&list.item), "x-kubernetes-list-type": list_type});
                schema.set("x-kubernetes-list-map-keys", keys);
                schema
            }
            Shape::Object(object) => match object.definition() {
                Some(definition) => self.of_struct(definition),
                None => {
                    let mut schema = json!({"type": "object"});
                    schema.set(
                        "additionalProperties",
                        object.members().rest.as_ref().map(|rest| self.of_type(rest)),
                    );
                    schema.set("x-kubernetes-map-type", object.is_atomic.then_some("atomic"));
                    schema
                }
            },
            Shape::Raw(Raw::Extension) => {
                self.named("runtime.RawExtension", json!({"type": "object"}))
            }
            Shape::Raw(_) if ty.go_name == "FieldsV1" => {
                self.named("apis.meta.v1.FieldsV1", json!({"type": "object"}))
            }
            Shape::Raw(_) => json!({}),
        }
    }

    fn of_scalar(&mut self, scalar: Scalar) -> Value {
        let formatted = |name, format| json!({"type": name, "format": format});
        let either = |a, b| json!([{"type": a}, {"type": b}]);
        match scalar {
            Scalar::Bool => json!({"type": "boolean"}),
            Scalar::String => json!({"type": "string"}),
            Scalar::Int32 => formatted("integer", "int32"),
            Scalar::Int64 => formatted("integer", "int64"),
            Scalar::Float => formatted("number", "double"),
            Scalar::Bytes => formatted("string", "byte"),
            Scalar::Time => self.named("apis.meta.v1.Time", formatted("string", "date-time")),
            Scalar::MicroTime => {
                self.named("apis.meta.v1.MicroTime", formatted("string", "date-time"))
            }
            Scalar::Quantity => {
                self.named("api.resource.Quantity", json!({"oneOf": either("string", "number")}))
            }
            Scalar::IntOrString => {
                let schema =
                    json!({"format": "int-or-string", "oneOf": either("integer", "string")});
                self.named("util.intstr.IntOrString", schema)
            }
        }
    }

    fn named(&mut self, name: &str, schema: Value) -> Value {
        let name = format!("io.k8s.apimachinery.pkg.{name}");
        self.0.entry(&name).or_insert(schema);
        reference(&name)
    }
}
