//! Validating a value against its OpenAPI schema.
//!
//! An update is excused for what it leaves unchanged, so that tightening a schema strands no object.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    formats,
    shape::{Shape, Step, field_name},
};
use crate::{FieldError, json::Json, validation};

/// Where a value is: below `root` in the error's field, and by `name` alone in its text.
#[derive(Clone, Copy)]
struct Place<'a> {
    root: &'a str,
    name: &'a str,
}

impl Place<'_> {
    fn field(self) -> String {
        let path = if self.name.is_empty() {
            self.root.to_owned()
        } else {
            Step::Property(self.name).below(self.root)
        };
        field_name(&path).to_owned()
    }

    fn invalid(self, value: impl serde::Serialize, rule: impl std::fmt::Display) -> FieldError {
        FieldError::invalid(self.field(), value, format!("{} in body {rule}", self.name))
    }

    fn wrong_type(self, wanted: &str, found: &str) -> FieldError {
        FieldError::wrong_type(
            self.field(),
            found,
            format!("{} in body must be of type {wanted}: {found:?}", self.name),
        )
    }

    fn unmatched(self, rule: impl std::fmt::Display) -> FieldError {
        FieldError::invalid(field_name(self.root), "", format!("{:?} must {rule}", self.name))
    }
}

impl Shape {
    /// The errors of `value`, which stands at `root`.
    pub fn check(&self, value: &Value, old: Option<&Value>, root: &str) -> Vec<FieldError> {
        self.errors(value, old, Place { root, name: "" })
    }

    fn errors(&self, value: &Value, old: Option<&Value>, place: Place<'_>) -> Vec<FieldError> {
        let mut errors = Vec::new();
        if old == Some(value) || value.is_null() && self.is_nullable() {
            return errors;
        }
        errors.extend(self.type_error(value, place));
        self.check_branches(value, place, &mut errors);
        match value {
            Value::String(text) => errors.extend(self.string_error(text, place)),
            Value::Number(_) => self.check_number(value, place, &mut errors),
            Value::Array(items) => self.check_count(items.len(), "Items", place, &mut errors),
            Value::Object(fields) => {
                self.check_count(fields.len(), "Properties", place, &mut errors)
            }
            _ => {}
        }
        if let Some(allowed) =
            self.keywords["enum"].as_array().filter(|allowed| !allowed.contains(value))
        {
            let texts: Vec<_> = allowed
                .iter()
                .map(|one| one.as_str().map_or_else(|| one.to_string(), str::to_owned))
                .collect();
            errors.push(FieldError::unsupported(
                place.field(),
                value,
                &texts.iter().map(String::as_str).collect::<Vec<_>>(),
            ));
        }
        for child in self.children(value, old) {
            errors.extend(child.shape.errors(
                child.value,
                child.old,
                Place { name: &child.step.below(place.name), ..place },
            ));
        }
        if value.is_object() {
            self.check_fields(value, place, &mut errors);
        }
        self.check_unique(value, place, &mut errors);
        errors
    }

    fn type_error(&self, value: &Value, place: Place<'_>) -> Option<FieldError> {
        let (found, in_go) = match value {
            Value::Null => ("null", ""),
            Value::Bool(_) => ("boolean", ""),
            Value::Number(number) if number.is_f64() => ("number", "float64"),
            Value::Number(_) => ("integer", "int64"),
            Value::String(_) => ("string", ""),
            Value::Array(_) => ("array", ""),
            Value::Object(_) => ("object", ""),
        };
        let is_either = self.keywords["x-kubernetes-int-or-string"] == true;
        let wanted = if is_either { "integer,string" } else { self.keywords["type"].as_str()? };
        if wanted.contains(found) || (wanted, found) == ("number", "integer") {
            return None;
        }
        Some(match self.keywords["format"].as_str() {
            Some(format) if wanted == "string" && value.is_number() => {
                place.wrong_type(format, in_go)
            }
            _ => place.wrong_type(wanted, found),
        })
    }

    fn string_error(&self, text: &str, place: Place<'_>) -> Option<FieldError> {
        let (length, format) = (text.chars().count(), self.keywords["format"].text());
        if let Some(most) = self.limit("maxLength").filter(|most| length > *most) {
            Some(FieldError::too_long(place.field(), most))
        } else if let Some(least) = self.limit("minLength").filter(|least| length < *least) {
            Some(place.invalid(text, format_args!("should be at least {least} chars long")))
        } else if self.pattern().is_some_and(|pattern| !pattern.is_match(text)) {
            Some(
                place.invalid(
                    text,
                    format_args!("should match '{}'", self.keywords["pattern"].text()),
                ),
            )
        } else {
            (!formats::allows(format, text)).then(|| place.wrong_type(format, text))
        }
    }

    fn limit(&self, keyword: &str) -> Option<usize> {
        self.keywords[keyword].as_u64()?.try_into().ok()
    }

    fn check_number(&self, value: &Value, place: Place<'_>, errors: &mut Vec<FieldError>) {
        let number = value.as_f64().unwrap_or_default();
        // Kubernetes compares a whole number with the whole part of a bound.
        let bound = |keyword: &str| {
            self.keywords[keyword]
                .as_f64()
                .map(|bound| if value.is_f64() { bound } else { bound.trunc() })
        };
        if let Some(factor) = self.keywords["multipleOf"].as_f64()
            && ((number / factor).round() - number / factor).abs() > 1e-9
        {
            errors.push(place.invalid(value, format_args!("should be a multiple of {factor}")));
        }
        for (keyword, exclusive, sign, side) in [
            ("minimum", "exclusiveMinimum", 1.0, "greater"),
            ("maximum", "exclusiveMaximum", -1.0, "less"),
        ] {
            let Some(bound) = bound(keyword) else { continue };
            let (margin, is_exclusive) =
                ((number - bound) * sign, self.keywords[exclusive] == true);
            if margin < 0.0 || is_exclusive && margin == 0.0 {
                let or_equal = if is_exclusive { "" } else { "or equal to " };
                errors.push(
                    place.invalid(value, format_args!("should be {side} than {or_equal}{bound}")),
                );
            }
        }
    }

    fn check_count(&self, count: usize, of: &str, place: Place<'_>, errors: &mut Vec<FieldError>) {
        if let Some(least) = self.limit(&format!("min{of}")).filter(|least| count < *least) {
            errors.push(place.invalid(
                count,
                format_args!("should have at least {least} {}", of.to_lowercase()),
            ));
        }
        if let Some(most) = self.limit(&format!("max{of}")).filter(|most| count > *most) {
            errors.push(FieldError::too_many(place.field(), count, most));
        }
    }

    fn check_fields(&self, object: &Value, place: Place<'_>, errors: &mut Vec<FieldError>) {
        let is_embedded = self.is_resource && !place.name.is_empty();
        let type_fields = ["apiVersion", "kind"].into_iter().filter(|_| is_embedded);
        for name in self.keywords["required"].items().iter().map(Json::text).chain(type_fields) {
            if object.get(name).is_none() {
                let missing = Place { name: &Step::Property(name).below(place.name), ..place };
                errors.push(FieldError::required(missing.field(), ""));
            }
        }
        if is_embedded {
            let found = validation::check(object, |root| {
                validation::metadata::labels(root.get("metadata").get("labels"));
                validation::metadata::annotations(root.get("metadata").get("annotations"));
            });
            errors.extend(found.into_iter().map(|error| FieldError {
                field: format!("{}.{}", place.field(), error.field),
                ..error
            }));
        }
    }

    fn check_unique(&self, list: &Value, place: Place<'_>, errors: &mut Vec<FieldError>) {
        let keys = self.keywords["x-kubernetes-list-map-keys"].items();
        let identity = |item: &Value| match self.keywords["x-kubernetes-list-type"].text() {
            "set" => Some(item.clone()),
            "map" => Some(
                keys.iter()
                    .filter_map(|key| Some((key.text(), item.get(key.text())?.clone())))
                    .collect(),
            ),
            _ => None,
        };
        let mut seen = BTreeSet::new();
        for (index, identity) in list.items().iter().map_while(identity).enumerate() {
            if !seen.insert(identity.to_string()) {
                errors.push(FieldError::duplicate(
                    Step::Index(index).below(&place.field()),
                    identity,
                ));
            }
        }
    }

    fn check_branches(&self, value: &Value, place: Place<'_>, errors: &mut Vec<FieldError>) {
        let results = |branches: &[Self]| {
            branches.iter().map(|branch| branch.errors(value, None, place)).collect::<Vec<_>>()
        };
        let passed =
            |results: &[Vec<FieldError>]| results.iter().filter(|errors| errors.is_empty()).count();
        let closest = |results: Vec<Vec<FieldError>>| {
            results.into_iter().min_by_key(Vec::len).unwrap_or_default()
        };

        let any = results(&self.any_of);
        if !any.is_empty() && passed(&any) == 0 {
            errors.push(place.unmatched("validate at least one schema (anyOf)"));
            errors.extend(closest(any));
        }
        let one = results(&self.one_of);
        if !one.is_empty() && passed(&one) != 1 {
            let found = if passed(&one) == 0 {
                "none valid".to_owned()
            } else {
                format!("{} valid alternatives", passed(&one))
            };
            errors.push(place.unmatched(format_args!(
                "validate one and only one schema (oneOf). Found {found}"
            )));
            errors.extend(closest(one));
        }
        let all = results(&self.all_of);
        if passed(&all) < all.len() {
            let note = if passed(&all) == 0 { ". None validated" } else { "" };
            errors.extend(all.into_iter().flatten());
            errors.push(place.unmatched(format_args!("validate all the schemas (allOf){note}")));
        }
        if self.not.as_ref().is_some_and(|not| not.errors(value, None, place).is_empty()) {
            errors.push(place.unmatched("not validate the schema (not)"));
        }
    }
}
