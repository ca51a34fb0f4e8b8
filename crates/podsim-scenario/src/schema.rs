//! The format's JSON Schema, for editors. It knows keys, types and words; the reader knows more.

use serde_json::{Map, Value, json};

use crate::{Choices, Registry, View};

/// The schema of scenarios that use this registry's controllers and views.
pub fn json_schema(registry: &Registry) -> Value {
    let mut schema = podsim_story::schema::for_editors();
    let definitions = &mut schema["definitions"];
    definitions["ControllerSpec"] = controller(registry);
    for (key, view) in registry.view_keys().filter_map(|key| Some((key, registry.view(key)?))) {
        definitions["Expect"]["properties"][key] = view_schema(key, view);
        definitions["Expectation"]["properties"][key] = view_schema(key, view);
    }
    schema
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
            "additionalProperties": {"anyOf": [{"type": "null"}, {"$ref": "#/definitions/PodSettings"}]},
        },
    ]})
}

/// What an expectation may ask of the view that is registered under `key`.
pub(crate) fn view_schema(key: &str, view: View) -> Value {
    let field = |(name, choices): &(&str, Choices)| match choices() {
        [] => ((*name).to_owned(), json!({})),
        words => ((*name).to_owned(), json!({"enum": words})),
    };
    let mut fields: Map<_, _> = view.fields.iter().map(field).collect();
    if key == "diagnosis" {
        let role = json!({"title": "a container's role", "enum": crate::views::ROLES()});
        fields["container"] = json!({
            "title": "a container's `name` and `role`",
            // A cause may lie in no container.
            "type": ["object", "null"],
            "additionalProperties": false,
            "properties": {"name": {"type": ["string", "number", "boolean"]}, "role": role},
        });
    }
    json!({"type": "object", "additionalProperties": false, "minProperties": 1, "properties": fields})
}
