//! The format's JSON Schema, for editors. It knows keys, types and words; the reader knows more.

use podsim_cluster::BuiltIn;
use podsim_kube::yaml;
use serde_json::{Map, Value, json};

use crate::{Choices, Registry, View};

const FORMAT: &str = include_str!("format.yaml");

/// The schema of scenarios that use this registry's controllers and views.
pub fn json_schema(registry: &Registry) -> Result<Value, yaml::Error> {
    let documents = yaml::read(FORMAT.as_bytes())?;
    let mut schema = documents.first().map(|document| document.root.to_json()).unwrap_or_default();
    let definitions = &mut schema["definitions"];
    let built_ins: Vec<_> = BuiltIn::ALL.iter().map(|part| part.name()).collect();
    // Case and hyphens are free in these names.
    definitions["builtIn"] = json!({"anyOf": [{"enum": built_ins}, {"type": "string"}]});
    definitions["controller"] = controller(registry);
    for (key, view) in registry.view_keys().filter_map(|key| Some((key, registry.view(key)?))) {
        definitions["expectation"]["properties"][key] = partial_view(view);
    }
    Ok(schema)
}

/// Any other name may be that of a controller which a test supplies.
fn controller(registry: &Registry) -> Value {
    let settings = |name: &str| Some((name.to_owned(), registry.controller(name)?.schema()));
    let settings: Map<_, _> = registry.controller_names().filter_map(settings).collect();
    json!({"anyOf": [
        {"enum": registry.controller_names().collect::<Vec<_>>()},
        {"type": "string"},
        {
            "type": "object",
            "minProperties": 1,
            "maxProperties": 1,
            "properties": settings,
            "additionalProperties": {"type": "null"},
        },
    ]})
}

fn partial_view(view: View) -> Value {
    let field = |(name, choices): &(&str, Choices)| match choices() {
        [] => ((*name).to_owned(), json!({})),
        words => ((*name).to_owned(), json!({"enum": words})),
    };
    let fields: Map<_, _> = view.fields.iter().map(field).collect();
    json!({"type": "object", "additionalProperties": false, "minProperties": 1, "properties": fields})
}
