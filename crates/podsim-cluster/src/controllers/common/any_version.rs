//! Fields that are optional in some of k8s-openapi's Kubernetes versions and required in others.
//!
//! The user's project picks the version, so these must compile either way.

pub(in crate::controllers) fn or_default<T: Default>(field: impl Into<Option<T>>) -> T {
    field.into().unwrap_or_default()
}

pub(in crate::controllers) fn text<'a>(field: impl Into<Option<&'a String>>) -> &'a str {
    field.into().map_or("", String::as_str)
}

pub(in crate::controllers) fn text_field<F: From<String>>(text: &str) -> F {
    text.to_owned().into()
}
