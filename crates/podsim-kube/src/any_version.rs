//! Fields that are optional in some of k8s-openapi's Kubernetes versions and required in others.
//!
//! The user's project picks the version, so these must compile either way.

/// The field's value, or the default if it is unset.
pub fn or_default<T: Default>(field: impl Into<Option<T>>) -> T {
    field.into().unwrap_or_default()
}

/// The text of a field, or the empty one.
pub fn text<'a>(field: impl Into<Option<&'a String>>) -> &'a str {
    field.into().map_or("", String::as_str)
}

/// A value for a text field.
pub fn text_field<F: From<String>>(text: &str) -> F {
    text.to_owned().into()
}
