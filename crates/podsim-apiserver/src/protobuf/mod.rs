//! Reads the protobuf bodies that client-go and `kubectl create` send, by the table of built-in types.

mod wire;

use base64::{Engine, engine::general_purpose::STANDARD};
use podsim_kube::jiff::Timestamp;
use serde_json::{Map, Value};

use self::wire::{Message, Payload};
use crate::{
    KubeVersion,
    json::{DEEPEST, Json},
    schema::{self, Members, Raw, Scalar, Schema, Shape, SyntaxError, Type},
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "provided data does not appear to be a protobuf message, expected prefix [107 56 115 0]"
    )]
    NoPrefix,
    #[error("no kind {kind:?} is registered for version {api_version:?}")]
    UnknownKind { api_version: String, kind: String },
    #[error("unexpected EOF")]
    Truncated,
    #[error("proto: a field has the wrong wireType")]
    WireType,
    #[error("proto: a time is out of range")]
    Time,
    #[error("podsim reads at most {DEEPEST} levels of nesting")]
    TooDeep,
    #[error(transparent)]
    Malformed(#[from] prost::DecodeError),
    #[error(transparent)]
    Json(#[from] SyntaxError),
}

/// The body as JSON, which still needs decoding: it has every zero value that the wire has.
pub(crate) fn decode(version: KubeVersion, body: &[u8]) -> Result<Value, Error> {
    let envelope = Payload::Bytes(body.strip_prefix(b"k8s\0").ok_or(Error::NoPrefix)?).message()?;
    let type_meta = envelope.delimited(1).message()?;
    let (api_version, kind) = (type_meta.delimited(1).text()?, type_meta.delimited(2).text()?);
    let Some(schema) = Schema::builtin(version, &api_version, &kind) else {
        return Err(Error::UnknownKind { api_version, kind });
    };
    let mut object = single(envelope.delimited(2), schema.root(), 0)?;
    object.set("apiVersion", api_version);
    object.set("kind", kind);
    if object.depth() > DEEPEST { Err(Error::TooDeep) } else { Ok(object) }
}

fn single(payload: Payload, ty: &Type, depth: usize) -> Result<Value, Error> {
    if depth > DEEPEST {
        return Err(Error::TooDeep);
    }
    match &ty.shape {
        Shape::Scalar(kind) => scalar(payload, *kind),
        Shape::Object(object) => fields(&payload.message()?, object.members(), depth + 1),
        // A map cannot hold a list, so there it is wrapped in a message.
        Shape::List(list) => items(&payload.message()?, 1, &list.item, depth + 1),
        Shape::Raw(kind) => raw(&payload.message()?, *kind, depth + 1),
    }
}

fn fields(message: &Message, members: &Members, depth: usize) -> Result<Value, Error> {
    let mut object = Map::new();
    for field in &members.fields {
        let Some((&number, embedders)) = field.numbers.split_last() else { continue };
        let mut embedded = None;
        for &embedder in embedders {
            embedded = Some(embedded.as_ref().unwrap_or(message).delimited(embedder).message()?);
        }
        let message = embedded.as_ref().unwrap_or(message);
        let Some(last) = message.get(number) else { continue };
        let map_value = match &field.ty.shape {
            Shape::Object(object) => object.members().rest.as_ref(),
            _ => None,
        };
        let value = match (&field.ty.shape, map_value) {
            (Shape::List(list), _) => items(message, number, &list.item, depth)?,
            (_, Some(ty)) => entries(message, number, ty, depth)?,
            _ => single(last, &field.ty, depth)?,
        };
        object.insert(field.name.clone(), value);
    }
    Ok(object.into())
}

fn items(message: &Message, number: u32, ty: &Type, depth: usize) -> Result<Value, Error> {
    let may_be_packed = matches!(ty.shape, Shape::Scalar(Scalar::Int32 | Scalar::Int64));
    let mut items = Vec::new();
    for payload in message.all(number) {
        for payload in if may_be_packed { payload.unpacked()? } else { vec![payload] } {
            items.push(single(payload, ty, depth)?);
        }
    }
    Ok(items.into())
}

fn entries(message: &Message, number: u32, ty: &Type, depth: usize) -> Result<Value, Error> {
    let entry = |payload: Payload| {
        let entry = payload.message()?;
        let value = entry.get(2).map_or(Ok(Value::Null), |value| single(value, ty, depth))?;
        Ok((entry.delimited(1).text()?, value))
    };
    message.all(number).map(entry).collect()
}

fn scalar(payload: Payload, kind: Scalar) -> Result<Value, Error> {
    Ok(match kind {
        Scalar::Bool => (payload.int()? != 0).into(),
        Scalar::Int32 => (payload.int()? as i32).into(),
        Scalar::Int64 => payload.int()?.into(),
        Scalar::Float => payload.float()?.into(),
        Scalar::String => payload.text()?.into(),
        Scalar::Bytes => STANDARD.encode(payload.bytes()?).into(),
        Scalar::Quantity => payload.message()?.get(1).map(Payload::text).transpose()?.into(),
        Scalar::IntOrString => match payload.message()? {
            message if message.int(1)? == 0 => (message.int(2)? as i32).into(),
            message => message.delimited(3).text()?.into(),
        },
        Scalar::Time | Scalar::MicroTime if payload.bytes()?.is_empty() => Value::Null,
        Scalar::Time | Scalar::MicroTime => {
            let message = payload.message()?;
            let time =
                Timestamp::new(message.int(1)?, message.int(2)? as i32).map_err(|_| Error::Time)?;
            format!("{time:.6}").into()
        }
    })
}

fn raw(message: &Message, kind: Raw, depth: usize) -> Result<Value, Error> {
    let props = || Type::named("apiextensions.v1.JSONSchemaProps");
    match (kind, message.get(1), message.get(2)) {
        (Raw::Json | Raw::Extension, ..) => match message.delimited(1).bytes()? {
            [] => Ok(Value::Null),
            json => Ok(schema::parse_json(json)?.value),
        },
        (Raw::SchemaOrBool, _, Some(schema))
        | (Raw::SchemaOrSchemas | Raw::SchemaOrStrings, Some(schema), _) => {
            single(schema, &props(), depth)
        }
        (Raw::SchemaOrBool, ..) => Ok((message.int(1)? != 0).into()),
        (Raw::SchemaOrSchemas, ..) => items(message, 2, &props(), depth),
        (Raw::SchemaOrStrings, ..) => message.all(2).map(Payload::text).collect(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use prost::encoding::{bytes, int64};
    use serde_json::json;

    use super::*;

    fn nested(number: u32, parts: &[&[u8]]) -> Vec<u8> {
        let mut out = Vec::new();
        bytes::encode(number, &parts.concat(), &mut out);
        out
    }

    fn int(number: u32, value: i64) -> Vec<u8> {
        let mut out = Vec::new();
        int64::encode(number, &value, &mut out);
        out
    }

    fn body(api_version: &str, kind: &str, parts: &[&[u8]]) -> Vec<u8> {
        let type_meta =
            nested(1, &[&nested(1, &[api_version.as_bytes()]), &nested(2, &[kind.as_bytes()])]);
        [&b"k8s\0"[..], &type_meta, &nested(2, parts)].concat()
    }

    fn pod() -> Vec<u8> {
        let label = nested(11, &[&nested(1, &[b"app"]), &nested(2, &[b"web"])]);
        let metadata = nested(1, &[&nested(1, &[b"a"]), &label, &nested(8, &[&int(1, 60)])]);
        let port = nested(1, &[&int(1, 1), &nested(3, &[b"http"])]);
        let probe = nested(10, &[&nested(1, &[&nested(3, &[&port])]), &int(4, -1)]);
        let limits =
            nested(8, &[&nested(1, &[&nested(1, &[b"cpu"]), &nested(2, &[&nested(1, &[b"1"])])])]);
        let container =
            nested(2, &[&nested(4, &[b"-a"]), &probe, &nested(4, &[b"-b"]), &limits, &int(999, 1)]);
        let groups = nested(14, &[&int(4, 1), &nested(4, &[&[2, 3]])]);
        body("v1", "Pod", &[&metadata, &nested(2, &[&container, &groups])])
    }

    #[test]
    fn maps_lists_and_embedded_structs_become_json() {
        let container = json!({
            "args": ["-a", "-b"],
            "livenessProbe": {"tcpSocket": {"port": "http"}, "periodSeconds": -1},
            "resources": {"limits": {"cpu": "1"}},
        });
        let expected = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "a", "labels": {"app": "web"}, "creationTimestamp": "1970-01-01T00:01:00.000000Z"},
            "spec": {"containers": [container], "securityContext": {"supplementalGroups": [1, 2, 3]}},
        });
        assert_eq!(decode(KubeVersion::V1_34, &pod()).unwrap(), expected);
    }

    #[test]
    fn nesting_is_bounded() {
        const NOT: u32 = 28;
        let schema = (0..2000).fold(Vec::new(), |inner, _| nested(NOT, &[&inner]));
        let spec = nested(2, &[&nested(7, &[&nested(4, &[&nested(1, &[&schema])])])]);
        let result = decode(
            KubeVersion::V1_34,
            &body("apiextensions.k8s.io/v1", "CustomResourceDefinition", &[&spec]),
        );
        assert!(matches!(result, Err(Error::TooDeep)), "{result:?}");
    }

    proptest! {
        #[test]
        fn a_damaged_body_is_an_object_or_an_error(at in any::<prop::sample::Index>(), byte: u8) {
            let mut body = pod();
            *at.get_mut(&mut body) = byte;
            prop_assert!(decode(KubeVersion::V1_34, &body).ok().is_none_or(|object| object.is_object()));
        }
    }
}
