//! `cargo xtask schema`: derives the API server's table of built-in types from a real server.
//!
//! The running server's OpenAPI gives list types, patch strategies, defaults and enums. Its binary
//! gives how Go encodes each field. The table's format is described where it is read, in
//! `podsim-apiserver/src/schema/table.rs`.

mod go_types;

use std::{collections::BTreeMap, fmt::Write, fs, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use self::go_types::{Binary, GoField, GoType, Kind};

const TABLE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/podsim-apiserver/data/types.txt");

const GROUP_VERSIONS: &[&str] = &[
    "api/v1",
    "apis/admissionregistration.k8s.io/v1",
    "apis/apiextensions.k8s.io/v1",
    "apis/apiregistration.k8s.io/v1",
    "apis/apps/v1",
    "apis/authentication.k8s.io/v1",
    "apis/authorization.k8s.io/v1",
    "apis/autoscaling/v1",
    "apis/autoscaling/v2",
    "apis/batch/v1",
    "apis/certificates.k8s.io/v1",
    "apis/coordination.k8s.io/v1",
    "apis/discovery.k8s.io/v1",
    "apis/events.k8s.io/v1",
    "apis/flowcontrol.apiserver.k8s.io/v1",
    "apis/networking.k8s.io/v1",
    "apis/node.k8s.io/v1",
    "apis/policy/v1",
    "apis/rbac.authorization.k8s.io/v1",
    "apis/resource.k8s.io/v1",
    "apis/scheduling.k8s.io/v1",
    "apis/storage.k8s.io/v1",
];

/// Derive the table of built-in types from a real API server.
#[derive(clap::Args)]
pub struct Args {
    /// The kube-apiserver binary of the cluster that kubectl reaches.
    apiserver: PathBuf,
    /// The kubectl to ask with; it reads KUBECONFIG as usual.
    #[arg(long, default_value = "kubectl")]
    kubectl: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let elf = fs::read(&args.apiserver)
        .with_context(|| format!("reading {}", args.apiserver.display()))?;
    let binary = Binary::open(&elf)?;
    let structs = binary.structs();
    let mut schemas = BTreeMap::new();
    for path in GROUP_VERSIONS {
        let document = get(args, &format!("/openapi/v3/{path}"))?;
        let found = document["components"]["schemas"].as_object().context("no schemas")?;
        let wanted = found.iter().filter(|(name, schema)| is_wanted(name, schema));
        schemas.extend(
            wanted.map(|(name, schema)| (short_name(name), (name.clone(), schema.clone()))),
        );
    }

    let version = get(args, "/version")?;
    let version = version["gitVersion"].as_str().context("no version")?;
    let mut table =
        format!("Derived from Kubernetes {version} by `cargo xtask schema`. Do not edit.\n");
    let source = Source { binary, schemas: &schemas };
    for (short, (name, schema)) in &schemas {
        let ty = *structs.get(name).with_context(|| format!("the binary has no {name}"))?;
        writeln!(table, "@{}", header(short, schema))?;
        let mut lines = Vec::new();
        source
            .describe_fields(ty, schema, "", &mut lines)
            .with_context(|| format!("describing {name}"))?;
        lines.sort();
        lines.iter().try_for_each(|line| writeln!(table, "  {line}"))?;
    }
    fs::write(TABLE, table).context("writing the table")?;
    println!("wrote {} types", schemas.len());
    Ok(())
}

fn get(args: &Args, path: &str) -> Result<Value> {
    let output = Command::new(&args.kubectl)
        .args(["get", "--raw", path])
        .output()
        .context("running kubectl")?;
    ensure!(output.status.success(), "getting {path}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Structs, except the lists, watch events and discovery documents that no client sends.
fn is_wanted(name: &str, schema: &Value) -> bool {
    let is_list = name.ends_with("List") && schema.get("x-kubernetes-group-version-kind").is_some();
    let is_struct = schema.get("properties").is_some() || name.ends_with("SubresourceStatus");
    is_struct && !is_list && !name.ends_with(".WatchEvent") && !name.ends_with(".APIResource")
}

/// Such as `core.v1.Pod`.
fn short_name(openapi_name: &str) -> String {
    let parts: Vec<_> = openapi_name.split('.').collect();
    parts[parts.len().saturating_sub(3)..].join(".")
}

fn header(short_name: &str, schema: &Value) -> String {
    let mut words = vec![short_name.to_owned()];
    if let Some([kind]) = schema["x-kubernetes-group-version-kind"].as_array().map(Vec::as_slice) {
        words.push(format!("group={}", kind["group"].as_str().unwrap_or_default()));
    }
    if schema["x-kubernetes-map-type"] == "atomic" {
        words.push("atomic".to_owned());
    }
    words.join(" ")
}

fn joined(list: &Value, separator: &str) -> Option<String> {
    Some(list.as_array()?.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(separator))
}

struct Source<'a> {
    binary: Binary<'a>,
    schemas: &'a BTreeMap<String, (String, Value)>,
}

impl Source<'_> {
    /// Embedded structs are flat in JSON and nested in protobuf, so their fields get a path of numbers.
    fn describe_fields(
        &self,
        ty: GoType,
        schema: &Value,
        prefix: &str,
        lines: &mut Vec<String>,
    ) -> Result<()> {
        for field in self.binary.fields(ty)? {
            let name = *field.tag("json").first().context("a field has no JSON tag")?;
            // The type and version travel outside the protobuf message.
            let number = field
                .tag("protobuf")
                .get(1)
                .map_or("-".to_owned(), |number| format!("{prefix}{number}"));
            if name.is_empty() {
                self.describe_fields(field.ty, schema, &format!("{number}."), lines)?;
            } else {
                let number = if number.starts_with('-') { "-" } else { &number };
                lines.push(format!("{name} {number} {}", self.describe(name, &field, schema)?));
            }
        }
        Ok(())
    }

    fn describe(&self, name: &str, field: &GoField, parent: &Value) -> Result<String> {
        let property =
            parent["properties"].get(name).with_context(|| format!("OpenAPI has no {name}"))?;
        let (ty, is_pointer) = match self.binary.kind(field.ty)? {
            Kind::Pointer(target) => (target, true),
            _ => (field.ty, false),
        };
        let omits = |option| field.tag("json").contains(&option);
        let presence = match (is_pointer, omits("omitempty")) {
            _ if omits("omitzero") => "optional",
            (true, true) => "optional",
            (true, false) => "nullable",
            (false, true) if !matches!(self.binary.kind(ty)?, Kind::Struct) => "omitempty",
            (false, _) => "always",
        };
        let is_required =
            parent["required"].as_array().is_some_and(|names| names.contains(&name.into()));
        let text = |key: &str| property[key].as_str().map(str::to_owned);
        let choices = [property, &property["items"], &property["additionalProperties"]]
            .into_iter()
            .find_map(|schema| joined(&schema["enum"], "|"));
        let options = [
            ("list", text("x-kubernetes-list-type")),
            ("keys", joined(&property["x-kubernetes-list-map-keys"], ",")),
            ("map", text("x-kubernetes-map-type")),
            (
                "patch",
                field.tag("patchStrategy").first().map(|_| field.tag("patchStrategy").join(",")),
            ),
            ("mergeKey", field.tag("patchMergeKey").first().map(|key| (*key).to_owned())),
            (
                "default",
                property.get("default").filter(|value| !value.is_object()).map(Value::to_string),
            ),
        ];
        let mut words = vec![self.type_text(ty)?, presence.to_owned()];
        words.extend(is_required.then(|| "required".to_owned()));
        words.extend(
            options.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value?))),
        );
        ensure!(words.iter().all(|word| !word.contains([' ', '@', '\n'])), "{name} needs quoting");
        words.extend(choices.map(|choices| format!("enum={choices}")));
        Ok(words.join(" "))
    }

    /// The shape, after `NAME:` where Go's errors name it otherwise.
    fn type_text(&self, ty: GoType) -> Result<String> {
        let go_name = self.binary.name(ty)?;
        let shape = match self.binary.kind(ty)? {
            Kind::Primitive(name) => name.to_owned(),
            Kind::Pointer(target) => return self.type_text(target),
            Kind::Slice(item) => format!("[]{}", self.type_text(item)?),
            Kind::Map(value) => format!("map[string]{}", self.type_text(value)?),
            Kind::Struct => {
                let name = short_name(&self.binary.openapi_name(ty)?);
                // Any other has its own JSON encoding, which the server knows by its bare name.
                let bare = name.rsplit('.').next().unwrap_or_default().to_owned();
                return Ok(if self.schemas.contains_key(&name) { name } else { bare });
            }
        };
        let is_named =
            go_name.starts_with(|c: char| c.is_alphabetic()) && !go_name.starts_with("map[");
        Ok(if is_named && go_name != shape { format!("{go_name}:{shape}") } else { shape })
    }
}
