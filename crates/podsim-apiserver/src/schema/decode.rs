//! One pass over a value that does what Go's decoding and encoding would do to it.

use std::fmt;

use serde_json::{Map, Value};

use super::{DecodeError, Field, Members, Raw, Scalar, Shape, Type, scalars, types::Presence};

/// Decodes `value`, which is the whole body or what the body holds under `key`.
pub(super) fn run(
    value: &mut Value,
    ty: &Type,
    key: Option<&str>,
) -> Result<Vec<String>, DecodeError> {
    let mut decoder = Decoder::default();
    decoder.value(value, ty, &key.map_or(Path::Root, |key| Path::Key(&Path::Root, key)))?;
    Ok(decoder.unknown)
}

/// Where a value is. It lives on the stack and becomes text only when there is something to report.
#[derive(Clone, Copy)]
pub(super) enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Key(Self::Root, key) => f.write_str(key),
            Self::Key(parent, key) => write!(f, "{parent}.{key}"),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

#[derive(Default)]
struct Decoder {
    unknown: Vec<String>,
}

impl Decoder {
    fn value(&mut self, value: &mut Value, ty: &Type, path: &Path) -> Result<(), DecodeError> {
        match (&ty.shape, &mut *value) {
            (Shape::Scalar(Scalar::Bytes), Value::Null) => *value = "".into(),
            (_, Value::Null) => *value = ty.zero(),
            (Shape::Scalar(scalar), _) => scalars::decode(value, *scalar, &ty.go_name)?,
            (Shape::List(list), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(item, &list.item, &Path::Index(path, index))?;
                }
            }
            (Shape::List(_), _) => {
                return Err(DecodeError::wrong_type(value, &ty.go_name, "slice"));
            }
            (Shape::Object(object), Value::Object(entries)) => match &object.members().rest {
                None => self.fields(entries, object.members(), &ty.go_name, path)?,
                Some(rest) => {
                    for (key, entry) in entries {
                        self.value(entry, rest, &Path::Key(path, key))?;
                    }
                }
            },
            (Shape::Object(object), _) => {
                let kind = if object.members().rest.is_some() { "map" } else { "struct" };
                return Err(DecodeError::wrong_type(value, &ty.go_name, kind));
            }
            (Shape::Raw(Raw::Json | Raw::Extension), _) => {}
            (Shape::Raw(alternatives), _) => nested_schema(value, *alternatives)?,
        }
        Ok(())
    }

    fn fields(
        &mut self,
        entries: &mut Map<String, Value>,
        members: &Members,
        go_name: &str,
        path: &Path,
    ) -> Result<(), DecodeError> {
        let mut first_error = None;
        let mut never_omitted = 0;
        entries.retain(|key, value| {
            let path = Path::Key(path, key);
            let Some(field) = members.field(key) else {
                self.unknown.push(path.to_string());
                return false;
            };
            never_omitted += usize::from(field.presence.is_never_omitted());
            self.field(value, field, &path).unwrap_or_else(|error| {
                first_error.get_or_insert(error.within(go_name, key));
                true
            })
        });
        if never_omitted < members.never_omitted {
            members.add_never_omitted(entries);
        }
        first_error.map_or(Ok(()), Err)
    }

    /// Returns whether Go writes the field.
    fn field(
        &mut self,
        value: &mut Value,
        field: &Field,
        path: &Path,
    ) -> Result<bool, DecodeError> {
        if !value.is_null() {
            self.value(value, &field.ty, path)?;
        }
        Ok(match field.presence {
            Presence::Optional => !value.is_null(),
            // An empty list of managers asks for a reset, which field tracking has yet to see.
            Presence::OmitEmpty => !is_empty(value) || is_managed_fields(value, path),
            Presence::Nullable => true,
            Presence::Always => {
                // The real server stores protobuf, where an empty list or map is no list or map.
                let is_collection = match &field.ty.shape {
                    Shape::Object(object) => object.definition().is_none(),
                    shape => matches!(shape, Shape::List(_)),
                };
                if value.is_null() || is_collection && is_empty(value) {
                    *value = field.zero();
                }
                true
            }
        })
    }
}

fn is_managed_fields(value: &Value, path: &Path) -> bool {
    value.is_array()
        && matches!(path, Path::Key(Path::Key(Path::Root, "metadata"), "managedFields"))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
    }
}

/// These types decode themselves, so their unknown fields are dropped without a word.
fn nested_schema(value: &mut Value, alternatives: Raw) -> Result<(), DecodeError> {
    let decode = |schema: &mut Value| {
        run(schema, &Type::named("apiextensions.v1.JSONSchemaProps"), None).map(drop)
    };
    match (alternatives, &mut *value) {
        (_, Value::Object(_)) => decode(value),
        (Raw::SchemaOrSchemas, Value::Array(schemas)) => schemas.iter_mut().try_for_each(decode),
        (Raw::SchemaOrBool, Value::Bool(_)) | (Raw::SchemaOrStrings, Value::Array(_)) => Ok(()),
        (Raw::SchemaOrBool, _) => Err(DecodeError::malformed("boolean or JSON schema expected")),
        _ => {
            *value = Value::Null;
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::schema::{DecodeError, Schema};

    fn decode(
        api_version: &str,
        kind: &str,
        mut object: Value,
    ) -> Result<(Value, Vec<String>), DecodeError> {
        let mut unknown =
            Schema::builtin(Default::default(), api_version, kind).unwrap().decode(&mut object)?;
        unknown.sort();
        Ok((object, unknown))
    }

    #[test]
    fn zero_values_come_and_go_as_in_go() {
        let pod = json!({
            "metadata": {"name": "a", "labels": {}, "annotations": {"k": null}, "creationTimestamp": null},
            "spec": {"hostPID": false, "priority": 0, "nodeName": "", "containers": [{"args": [], "resources": null}]},
            "status": {"conditions": [{"type": "Ready"}]},
        });
        let expected = json!({
            "metadata": {"name": "a", "annotations": {"k": ""}},
            "spec": {"priority": 0, "containers": [{"name": "", "resources": {}}]},
            "status": {"conditions": [{"type": "Ready", "status": "", "lastProbeTime": null, "lastTransitionTime": null}]},
        });
        assert_eq!(decode("v1", "Pod", pod), Ok((expected, vec![])));
        let (role, _) =
            decode("rbac.authorization.k8s.io/v1", "Role", json!({"rules": []})).unwrap();
        assert_eq!(role, json!({"metadata": {}, "rules": null}));
    }

    #[test]
    fn unknown_fields_are_dropped_and_named() {
        let limits = json!({"cpu": 0.5, "memory": "1024Mi"});
        let pod = json!({"Spec": 1, "spec": {"containers": [{"name": "a", "imag": "x", "resources": {"limits": limits}}]}});
        let (pod, unknown) = decode("v1", "Pod", pod).unwrap();
        assert_eq!(unknown, ["Spec", "spec.containers[0].imag"]);
        let resources = json!({"limits": {"cpu": "500m", "memory": "1Gi"}});
        assert_eq!(pod["spec"]["containers"], json!([{"name": "a", "resources": resources}]));
    }

    #[test]
    fn a_wrong_type_has_both_of_gos_messages() {
        for (container, decoding, converting) in [
            (
                json!({"ports": [{"containerPort": 1.5}]}),
                "number 1.5 into Go struct field ContainerPort.spec.containers.ports.containerPort of type int32",
                "cannot convert float64 to int32",
            ),
            (
                json!({"ports": {}}),
                "object into Go struct field Container.spec.containers.ports of type []v1.ContainerPort",
                "cannot restore slice from map",
            ),
            (
                json!({"imagePullPolicy": true}),
                "bool into Go struct field Container.spec.containers.imagePullPolicy of type v1.PullPolicy",
                "unrecognized type: string",
            ),
            (
                json!({"livenessProbe": {"tcpSocket": {"port": true}}}),
                "bool into Go struct field TCPSocketAction.spec.containers.livenessProbe.tcpSocket.port of type int32",
                "json: cannot unmarshal bool into Go value of type int32",
            ),
        ] {
            let error =
                decode("v1", "Pod", json!({"spec": {"containers": [container]}})).unwrap_err();
            assert_eq!(error.to_string(), format!("json: cannot unmarshal {decoding}"));
            assert_eq!(error.converting(), converting);
        }
    }

    #[test]
    fn a_custom_resource_has_only_its_metadata_decoded() {
        let mut object = json!({"metadata": {"labels": {}, "colour": 1}, "spec": {"size": null}});
        assert_eq!(Schema::custom(&json!({})).decode(&mut object).unwrap(), ["metadata.colour"]);
        assert_eq!(object, json!({"metadata": {}, "spec": {"size": null}}));
    }
}
