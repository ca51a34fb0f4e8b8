//! The built-in types, read from the table that `cargo xtask schema` derives.
//!
//! A struct is a line `@NAME [group=GROUP] [atomic]`, with a group only if it is a kind, and then a
//! line `NAME NUMBERS TYPE PRESENCE [required] [KEY=VALUE]... [enum=A|B]` for each field. A type is written as
//! in Go, after `NAME:` where Go has a name of its own for it. A struct's fields are read when it
//! is first used.

use std::sync::{LazyLock, OnceLock};

use super::types::{Field, List, ListKind, Members, Object, Presence, Raw, Scalar, Shape, Type};
use crate::KubeVersion;

/// The structs of one release, sorted by name.
fn table(version: KubeVersion) -> &'static [Definition] {
    static V1_34: LazyLock<Vec<Definition>> = LazyLock::new(|| {
        let structs = include_str!("../../data/types.txt").split('@').skip(1);
        structs.map(|text| Definition::new(KubeVersion::V1_34, text)).collect()
    });
    match version {
        KubeVersion::V1_34 => &V1_34,
    }
}

/// One struct of the table.
pub(crate) struct Definition {
    /// Such as `core.v1.Pod`.
    pub(crate) name: &'static str,
    version: KubeVersion,
    options: &'static str,
    body: &'static str,
    members: OnceLock<Members>,
}

impl Definition {
    fn new(version: KubeVersion, text: &'static str) -> Self {
        let (header, body) = text.split_once('\n').unwrap_or((text, ""));
        let (name, options) = header.split_once(' ').unwrap_or((header, ""));
        Self { name, version, options, body, members: OnceLock::new() }
    }

    pub(crate) fn named(version: KubeVersion, name: &str) -> Option<&'static Self> {
        let table = table(version);
        table.get(table.binary_search_by(|definition| definition.name.cmp(name)).ok()?)
    }

    pub(crate) fn of_kind(
        release: KubeVersion,
        api_version: &str,
        kind: &str,
    ) -> Option<&'static Self> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        if kind == "DeleteOptions" {
            return Self::named(release, "meta.v1.DeleteOptions");
        }
        let package = group.split('.').next().filter(|label| !label.is_empty()).unwrap_or("core");
        Self::named(release, &format!("{package}.{version}.{kind}"))
            .filter(|found| found.group() == Some(group))
    }

    /// Its API group, if it is a kind.
    pub(crate) fn group(&self) -> Option<&'static str> {
        self.options.split_whitespace().find_map(|word| word.strip_prefix("group="))
    }

    pub(crate) fn is_atomic(&self) -> bool {
        self.options.split_whitespace().any(|word| word == "atomic")
    }

    /// Such as `v1.Pod`.
    pub(super) fn go_name(&self) -> &'static str {
        self.name.split_once('.').map_or(self.name, |(_, rest)| rest)
    }

    pub(crate) fn members(&self) -> &Members {
        self.members.get_or_init(|| {
            Members::new(
                self.body.lines().filter_map(|line| read_field(self.version, line)).collect(),
                None,
            )
        })
    }
}

fn read_field(version: KubeVersion, line: &'static str) -> Option<Field> {
    let (line, choices) =
        line.split_once(" enum=").map_or((line, None), |(line, rest)| (line, Some(rest)));
    let mut words = line.split_ascii_whitespace();
    let (name, numbers) = (words.next()?, words.next()?);
    let mut field = Field::new(name, read_type(version, words.next()?)?);
    field.numbers = numbers.split('.').filter_map(|number| number.parse().ok()).collect();
    field.choices = choices;
    field.presence = match words.next()? {
        "optional" => Presence::Optional,
        "omitempty" => Presence::OmitEmpty,
        "nullable" => Presence::Nullable,
        "always" => Presence::Always,
        _ => return None,
    };
    let (mut list_kind, mut keys) = ("atomic", "");
    for word in words {
        match (word.split_once('=').unwrap_or((word, "")), &mut field.ty.shape) {
            (("required", _), _) => field.is_required = true,
            (("list", kind), _) => list_kind = kind,
            (("keys", names), _) => keys = names,
            (("map", kind), Shape::Object(object)) => object.is_atomic = kind == "atomic",
            (("patch", strategy), _) => field.patch_strategy = strategy,
            (("mergeKey", key), _) => field.merge_key = Some(key),
            (("default", json), _) => field.default = Some(serde_json::from_str(json).ok()?),
            _ => return None,
        }
    }
    if let Shape::List(list) = &mut field.ty.shape {
        list.kind = ListKind::new(list_kind, keys.split_terminator(','));
    }
    Some(field)
}

fn read_type(version: KubeVersion, text: &str) -> Option<Type> {
    if text == "[]uint8" {
        return Some(Type { shape: Shape::Scalar(Scalar::Bytes), go_name: text.to_owned() });
    }
    if let Some(item) = text.strip_prefix("[]") {
        let item = read_type(version, item)?;
        let go_name = format!("[]{}", item.go_name);
        return Some(Type {
            shape: Shape::List(Box::new(List { item, kind: ListKind::Atomic })),
            go_name,
        });
    }
    if let Some(value) = text.strip_prefix("map[string]") {
        let value = read_type(version, value)?;
        let go_name = format!("map[string]{}", value.go_name);
        let map = Object::inline(Members::new(Vec::new(), Some(value)), false);
        return Some(Type { shape: Shape::Object(map), go_name });
    }
    if let Some((go_name, underlying)) = text.split_once(':') {
        return Some(Type { go_name: go_name.to_owned(), ..read_type(version, underlying)? });
    }
    let shape = match text {
        "bool" => Shape::Scalar(Scalar::Bool),
        "int32" => Shape::Scalar(Scalar::Int32),
        "int64" => Shape::Scalar(Scalar::Int64),
        "float64" => Shape::Scalar(Scalar::Float),
        "string" => Shape::Scalar(Scalar::String),
        "Time" => Shape::Scalar(Scalar::Time),
        "MicroTime" => Shape::Scalar(Scalar::MicroTime),
        "Quantity" => Shape::Scalar(Scalar::Quantity),
        "IntOrString" => Shape::Scalar(Scalar::IntOrString),
        "JSON" | "FieldsV1" => Shape::Raw(Raw::Json),
        "RawExtension" => Shape::Raw(Raw::Extension),
        "JSONSchemaPropsOrArray" => Shape::Raw(Raw::SchemaOrSchemas),
        "JSONSchemaPropsOrBool" => Shape::Raw(Raw::SchemaOrBool),
        "JSONSchemaPropsOrStringArray" => Shape::Raw(Raw::SchemaOrStrings),
        name => return Definition::named(version, name).map(Type::of),
    };
    Some(Type { shape, go_name: text.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_table_is_understood() {
        assert!(table(KubeVersion::V1_34).is_sorted_by_key(|definition| definition.name));
        for definition in table(KubeVersion::V1_34).iter() {
            for line in definition.body.lines() {
                assert!(
                    read_field(definition.version, line).is_some(),
                    "{}: {line}",
                    definition.name
                );
            }
        }
    }

    #[test]
    fn a_kind_is_found_only_in_its_own_group() {
        assert!(
            Definition::of_kind(KubeVersion::V1_34, "rbac.authorization.k8s.io/v1", "Role")
                .is_some()
        );
        assert!(Definition::of_kind(KubeVersion::V1_34, "v1", "Pod").is_some());
        assert!(
            Definition::of_kind(KubeVersion::V1_34, "apps.example.com/v1", "Deployment").is_none()
        );
        assert!(Definition::of_kind(KubeVersion::V1_34, "v1", "PodSpec").is_none());
    }
}
