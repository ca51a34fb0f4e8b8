//! The scale subresource: an object's replicas, seen as a `Scale`.

use serde_json::{Value, json};

use crate::{ApiError, FieldError, ServedResource, fields, json::Json, strategy::Scale};

impl ServedResource {
    pub(crate) fn scale_of(&self, object: &Value) -> Result<Value, ApiError> {
        let scale = self.scale_even_if_unset(object)?;
        if scale["spec"]["replicas"] == Scale::UNSET {
            return Err(ApiError::internal(format!(
                "the spec replicas field {:?} does not exist",
                dotted_path(self)
            )));
        }
        Ok(scale)
    }

    fn scale_even_if_unset(&self, object: &Value) -> Result<Value, ApiError> {
        let counts = self.strategy.scale(object)?;
        let mut scale = json!({
            "kind": "Scale", "apiVersion": "autoscaling/v1",
            "metadata": {}, "spec": {}, "status": {"replicas": counts.current},
        });
        for key in ["name", "namespace", "uid", "resourceVersion", "creationTimestamp"] {
            scale["metadata"].copy_from(&object["metadata"], key);
        }
        scale["spec"].set("replicas", Some(counts.desired).filter(|replicas| *replicas != 0));
        scale["status"]
            .set("selector", Some(counts.selector).filter(|selector| !selector.is_empty()));
        Ok(scale)
    }
}

/// The object's `Scale`, with the managers of its replicas.
pub(super) fn lend(resource: &ServedResource, object: &Value) -> Result<Value, ApiError> {
    let mut scale = resource.scale_even_if_unset(object)?;
    fields::lend_replicas(object, &mut scale, &dotted_path(resource));
    Ok(scale)
}

fn dotted_path(resource: &ServedResource) -> String {
    format!(".{}", resource.strategy.replicas_path().join("."))
}

/// Kubernetes 1.34 cannot apply to a custom resource's scale, unless that changes nothing.
/// `apply` does what would be done on a built-in kind.
pub(super) fn apply_to_custom(
    live: &Value,
    config: Value,
    apply: impl FnOnce(Value) -> Result<Value, ApiError>,
) -> Result<Value, ApiError> {
    let failure = |step: String| {
        let cause = "request to convert CR to an invalid group/version: autoscaling/v1";
        ApiError::unclassified(format!(
            "{step}; autoscaling/v1, Kind=Scale) to proper version: {cause}"
        ))
    };
    if live["metadata"]["managedFields"].is_null() {
        return Err(failure(
            "failed to create manager for existing fields: failed to convert live object (/"
                .to_owned(),
        ));
    }
    let metadata = &config["metadata"];
    let name = format!("{}/{}", metadata["namespace"].text(), metadata["name"].text());
    // A `Scale` leaves out zero replicas, so naming them always counts as a change.
    let names_zero = config["spec"]["replicas"] == 0;
    match apply(config)? {
        applied if applied["spec"] == live["spec"] && !names_zero => Ok(applied),
        _ => Err(failure(format!("failed to convert new object ({name}"))),
    }
}

/// The object with the replicas that `scale` asks for.
pub(super) fn scaled(
    resource: &ServedResource,
    object: &Value,
    scale: &Value,
) -> Result<Value, ApiError> {
    let replicas = scale["spec"]["replicas"].int();
    if resource.is_custom && replicas == Scale::UNSET {
        return Err(ApiError::bad_request(format!(
            "the spec replicas field {:?} cannot be empty",
            dotted_path(resource)
        )));
    }
    if !resource.is_custom && replicas < 0 {
        let cause =
            FieldError::invalid("spec.replicas", replicas, "must be greater than or equal to 0");
        return Err(ApiError::invalid(
            "autoscaling",
            "Scale",
            object["metadata"]["name"].text(),
            vec![cause],
        ));
    }
    let mut object = object.clone();
    if !scale["metadata"]["resourceVersion"].is_null() {
        object["metadata"].copy_from(&scale["metadata"], "resourceVersion");
    }
    let mut field = &mut object;
    for key in resource.strategy.replicas_path() {
        if !field.is_object() && !field.is_null() {
            return Err(ApiError::internal(format!(
                "the replicas cannot be set because {key} is not in an object"
            )));
        }
        field = &mut field[key];
    }
    *field = replicas.into();
    fields::return_replicas(&mut object, scale, &dotted_path(resource));
    Ok(object)
}
