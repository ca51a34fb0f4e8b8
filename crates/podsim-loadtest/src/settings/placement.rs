//! What the operator puts on every pod, and how it is written.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PodSpec, Toleration};
use kube::api::ObjectMeta;
use podsim_kube::names;

use crate::{FieldError, error::check_name};

#[derive(Clone, Debug, Default)]
pub(crate) struct Placement {
    pub annotations: BTreeMap<String, String>,
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
}

impl Placement {
    pub fn apply(&self, metadata: &mut ObjectMeta, pod: &mut PodSpec) {
        add(&mut metadata.annotations, self.annotations.clone());
        add(&mut pod.node_selector, self.node_selector.clone());
        add(&mut pod.tolerations, self.tolerations.clone());
    }
}

/// Leaves an absent field absent if there is nothing to add.
fn add<C: Default + PartialEq + IntoIterator + Extend<C::Item>>(field: &mut Option<C>, more: C) {
    if more != C::default() {
        field.get_or_insert_default().extend(more);
    }
}

pub(super) fn pair(option: &str, text: &str) -> Result<(String, String), FieldError> {
    let unquoted = text.replace('"', "");
    let malformed = || FieldError::new(option, format!("{text:?} is not of the form key:value"));
    let (key, value) = unquoted.split_once(':').ok_or_else(malformed)?;
    check_name(option, key, names::qualified_name)?;
    Ok((key.to_owned(), value.to_owned()))
}

pub(super) fn node_label(text: &str) -> Result<(String, String), FieldError> {
    let (key, value) = pair("node-selector", text)?;
    check_name("node-selector", &value, names::label_value)?;
    Ok((key, value))
}

pub(super) fn toleration(text: &str) -> Result<Toleration, FieldError> {
    const OPTION: &str = "tolerations";
    let refuse = |problem: &str| Err(FieldError::new(OPTION, format!("{text:?} {problem}")));
    let [key, value, operator, effect] = text.split(':').collect::<Vec<_>>()[..] else {
        return refuse("is not of the form key:value:Operator:Effect");
    };
    if !["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&effect) {
        return refuse("needs the effect NoSchedule, PreferNoSchedule or NoExecute");
    }
    match operator {
        "Equal" => check_name(OPTION, value, names::label_value)?,
        "Exists" if value.is_empty() => {}
        "Exists" => return refuse("has a value, which the operator Exists forbids"),
        _ => return refuse("needs the operator Equal or Exists"),
    }
    if operator == "Equal" || !key.is_empty() {
        check_name(OPTION, key, names::qualified_name)?;
    }
    let field = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Ok(Toleration {
        key: field(key),
        value: field(value),
        operator: field(operator),
        effect: field(effect),
        ..Toleration::default()
    })
}
