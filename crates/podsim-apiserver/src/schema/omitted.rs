//! The zeros that Go leaves out of an object, put back for whoever asks about them.

use serde_json::Value;

use super::{Schema, Shape, Type, types::Presence};

/// Where the partial object `asked` has a 0, a `false` or something empty, and `object` has nothing
/// because its built-in kind omits that value, gives `object` the value.
pub fn restore_omitted(object: &mut Value, asked: &Value) {
    let text = |key: &str| object[key].as_str().unwrap_or_default();
    if let Some(schema) = Schema::builtin(Default::default(), text("apiVersion"), text("kind")) {
        restore(object, asked, schema.root());
    }
}

fn restore(found: &mut Value, asked: &Value, ty: &Type) {
    match (found, asked) {
        (Value::Array(found), Value::Array(asked)) => {
            for item in found {
                asked.iter().for_each(|asked| restore(item, asked, ty.item()));
            }
        }
        (Value::Object(found), Value::Object(asked)) => {
            for (key, asked) in asked {
                if let Some(value) = found.get_mut(key) {
                    restore(value, asked, ty.member(key));
                } else if ty.field(key).is_some_and(|it| is_omitted(it.presence, &it.ty, asked)) {
                    found.insert(key.clone(), asked.clone());
                }
            }
        }
        _ => {}
    }
}

fn is_omitted(presence: Presence, ty: &Type, value: &Value) -> bool {
    presence == Presence::OmitEmpty
        && match &ty.shape {
            Shape::Scalar(_) => !value.is_null() && *value == ty.zero(),
            _ => value.as_object().is_some_and(|fields| fields.is_empty()),
        }
}
