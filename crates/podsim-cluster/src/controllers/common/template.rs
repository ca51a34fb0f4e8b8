//! Pod templates, which stay JSON from the owner to the pod.

use podsim_apiserver::Object;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// An owner's `spec.template`.
pub(crate) fn of(owner: &Object) -> serde_json::Result<Value> {
    #[derive(Deserialize)]
    struct Spec {
        template: Value,
    }
    Ok(owner.spec::<Spec>()?.template)
}

/// A pod from `template`, named after its owner.
pub(crate) fn pod(template: &Value, owner: &str) -> Value {
    let mut metadata = Map::new();
    for key in ["labels", "annotations", "finalizers"] {
        metadata.extend(template["metadata"].get(key).map(|value| (key.to_owned(), value.clone())));
    }
    metadata.insert("generateName".to_owned(), format!("{owner}-").into());
    json!({"metadata": metadata, "spec": template["spec"]})
}

/// The hash in the names of ReplicaSets and ControllerRevisions. It has the alphabet and length of
/// a real one, but not its value, which comes from Go's printing of structs.
pub(crate) fn hash(template: &Value, collisions: i32) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let mut sorted = template.clone();
    sorted.sort_all_objects();
    let text = format!("{sorted}{collisions}");
    let fnv = text
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    fnv.to_string()
        .bytes()
        .map(|digit| char::from(ALPHABET[usize::from(digit) % ALPHABET.len()]))
        .collect()
}

/// `owner-hash`, with the owner's name cut to `limit` bytes. Names are ASCII.
pub(crate) fn hashed_name(owner: &str, limit: usize, hash: &str) -> String {
    format!("{}-{hash}", owner.get(..limit).unwrap_or(owner))
}
