//! The model of a type, shared by built-in and custom kinds.

use serde_json::{Map, Value};

use super::table::Definition;

pub(crate) struct Type {
    pub(crate) shape: Shape,
    /// What Go's errors call it. Empty within a custom resource.
    pub(crate) go_name: String,
}

pub(crate) enum Shape {
    Scalar(Scalar),
    List(Box<List>),
    /// A struct or a map.
    Object(Object),
    Raw(Raw),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Bool,
    Int32,
    Int64,
    Float,
    String,
    Bytes,
    Time,
    MicroTime,
    Quantity,
    IntOrString,
}

/// JSON whose shape is not fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Raw {
    /// Anything; each key of its objects has its own owners.
    Json,
    /// Anything, with one set of owners for all of it.
    Extension,
    /// The alternatives within a CustomResourceDefinition's schema.
    SchemaOrSchemas,
    SchemaOrBool,
    SchemaOrStrings,
}

pub(crate) struct List {
    pub(crate) item: Type,
    pub(crate) kind: ListKind,
}

/// What identifies an item for server-side apply.
pub(crate) enum ListKind {
    Atomic,
    Set,
    /// The key fields, sorted.
    Map(Vec<String>),
}

pub(crate) struct Object {
    pub(super) source: Source,
    /// Whether it is replaced and owned as a whole.
    pub(crate) is_atomic: bool,
}

pub(super) enum Source {
    Table(&'static Definition),
    Inline(Box<Members>),
}

pub(crate) struct Members {
    /// Sorted by name.
    pub(crate) fields: Vec<Field>,
    /// The type of every other key, if there may be others.
    pub(crate) rest: Option<Type>,
    /// How many of the fields Go never leaves out.
    pub(super) never_omitted: usize,
}

pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(super) presence: Presence,
    pub(crate) is_required: bool,
    /// What a list item's key is taken to be when it is left out.
    pub(crate) default: Option<Value>,
    /// The allowed values, with `|` between them.
    pub(crate) choices: Option<&'static str>,
    /// The strategies of a strategic merge patch, with commas between them.
    pub(crate) patch_strategy: &'static str,
    pub(crate) merge_key: Option<&'static str>,
    /// Its protobuf number, after those of the embedded structs that hold it.
    pub(crate) numbers: Vec<u32>,
}

/// When Go writes a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    /// Unless it is null.
    Optional,
    /// Unless it is null, zero or empty.
    OmitEmpty,
    /// Always, as null if it is not set.
    Nullable,
    /// Always, as its zero value if it is not set.
    Always,
}

impl Presence {
    pub(super) fn is_never_omitted(self) -> bool {
        matches!(self, Self::Nullable | Self::Always)
    }
}

/// The type of what nothing is known about.
static ANY: Type = Type::unnamed(Shape::Raw(Raw::Json));

impl Type {
    pub(super) const fn unnamed(shape: Shape) -> Self {
        Self { shape, go_name: String::new() }
    }

    pub(crate) fn of(definition: &'static Definition) -> Self {
        let object =
            Object { source: Source::Table(definition), is_atomic: definition.is_atomic() };
        Self { shape: Shape::Object(object), go_name: definition.go_name().to_owned() }
    }

    /// A struct of the table; anything at all, if the table lacks it.
    pub(crate) fn named(name: &str) -> Self {
        Definition::named(crate::KubeVersion::default(), name)
            .map_or(Self::unnamed(Shape::Raw(Raw::Json)), Self::of)
    }

    pub(crate) fn any() -> &'static Self {
        &ANY
    }

    pub(super) fn metadata() -> Self {
        Self::named("meta.v1.ObjectMeta")
    }

    /// The declared field of this name.
    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        match &self.shape {
            Shape::Object(object) => object.members().field(name),
            _ => None,
        }
    }

    /// The type of what an object of this type holds under `key`.
    pub(crate) fn member(&self, key: &str) -> &Type {
        match &self.shape {
            Shape::Object(object) => object.members().type_of(key).unwrap_or(&ANY),
            _ => &ANY,
        }
    }

    /// The type of what a list of this type holds.
    pub(crate) fn item(&self) -> &Type {
        match &self.shape {
            Shape::List(list) => &list.item,
            _ => &ANY,
        }
    }

    /// Go's zero value, encoded.
    pub(crate) fn zero(&self) -> Value {
        match &self.shape {
            Shape::Scalar(Scalar::Bool) => false.into(),
            Shape::Scalar(Scalar::Int32 | Scalar::Int64 | Scalar::Float | Scalar::IntOrString) => {
                0.into()
            }
            Shape::Scalar(Scalar::String) => "".into(),
            Shape::Scalar(Scalar::Quantity) => "0".into(),
            Shape::Object(object) if object.members().rest.is_none() => {
                let mut zero = Map::new();
                object.members().add_never_omitted(&mut zero);
                zero.into()
            }
            _ => Value::Null,
        }
    }
}

impl Object {
    pub(super) fn inline(members: Members, is_atomic: bool) -> Self {
        Self { source: Source::Inline(Box::new(members)), is_atomic }
    }

    pub(crate) fn members(&self) -> &Members {
        match &self.source {
            Source::Table(definition) => definition.members(),
            Source::Inline(members) => members,
        }
    }

    /// Where the table defines it, if it is a built-in struct.
    pub(crate) fn definition(&self) -> Option<&'static Definition> {
        match self.source {
            Source::Table(definition) => Some(definition),
            Source::Inline(_) => None,
        }
    }
}

impl Members {
    pub(super) fn new(mut fields: Vec<Field>, rest: Option<Type>) -> Self {
        fields.sort_by(|a, b| a.name.cmp(&b.name));
        let never_omitted = fields.iter().filter(|field| field.presence.is_never_omitted()).count();
        Self { fields, rest, never_omitted }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        // Most names differ in length, which makes a scan quicker than a binary search.
        self.fields.iter().find(|field| field.name == name)
    }

    pub(crate) fn type_of(&self, key: &str) -> Option<&Type> {
        self.field(key).map(|field| &field.ty).or(self.rest.as_ref())
    }

    pub(super) fn add_never_omitted(&self, object: &mut Map<String, Value>) {
        for field in self.fields.iter().filter(|field| field.presence.is_never_omitted()) {
            if !object.contains_key(&field.name) {
                object.insert(field.name.clone(), field.zero());
            }
        }
    }
}

impl Field {
    pub(super) fn new(name: &str, ty: Type) -> Self {
        Self {
            name: name.to_owned(),
            ty,
            presence: Presence::Optional,
            is_required: false,
            default: None,
            choices: None,
            patch_strategy: "",
            merge_key: None,
            numbers: Vec::new(),
        }
    }

    pub(super) fn zero(&self) -> Value {
        if self.presence == Presence::Always { self.ty.zero() } else { Value::Null }
    }

    /// Whether a strategic merge patch treats it with `merge`, `replace` or `retainKeys`.
    pub(crate) fn has_strategy(&self, strategy: &str) -> bool {
        !self.patch_strategy.is_empty() && self.patch_strategy.split(',').any(|it| it == strategy)
    }
}

impl ListKind {
    /// From `x-kubernetes-list-type` and `x-kubernetes-list-map-keys`.
    pub(super) fn new<'a>(name: &str, keys: impl Iterator<Item = &'a str>) -> Self {
        let mut keys: Vec<_> = keys.map(str::to_owned).collect();
        keys.sort();
        match name {
            "set" => Self::Set,
            "map" => Self::Map(keys),
            _ => Self::Atomic,
        }
    }
}
