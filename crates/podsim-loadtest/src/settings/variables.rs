//! Typed values from environment variables.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    time::Duration,
};

use k8s_openapi::{api::core::v1::ResourceRequirements, apimachinery::pkg::api::resource};
use podsim_kube::{Quantity, duration, suggest};

use crate::{FieldError, Image, secrets::without_credentials};

/// `Debug` leaves out its credentials.
#[derive(Clone)]
pub(crate) struct Url(pub String);

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&without_credentials(&self.0), f)
    }
}

/// The image and the resources of a tool's container.
#[derive(Clone, Debug)]
pub(crate) struct Tool {
    pub image: Image,
    pub resources: Option<ResourceRequirements>,
}

/// A wrong value reads as unset, and is kept for [`check_values`](Self::check_values).
#[derive(Default)]
pub(crate) struct Variables {
    values: BTreeMap<String, String>,
    asked: Vec<String>,
    first_error: Option<FieldError>,
}

impl Variables {
    pub fn new(values: impl Iterator<Item = (String, String)>) -> Self {
        Self { values: values.collect(), ..Self::default() }
    }

    pub fn check_values(self) -> Result<(), FieldError> {
        self.first_error.map_or(Ok(()), Err)
    }

    pub fn check_names(&self) -> Result<(), FieldError> {
        let Some(name) = self.values.keys().find(|name| !self.asked.contains(name)) else {
            return Ok(());
        };
        let meant = suggest(name, self.asked.iter().map(String::as_str));
        let hint = meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
        Err(FieldError::new(name, format!("there is no such setting{hint}")))
    }

    fn parse<T, E: Display>(&mut self, name: &str, by: impl Fn(&str) -> Result<T, E>) -> Option<T> {
        self.asked.push(name.to_owned());
        let text = self.values.get(name).map(|text| text.trim()).filter(|text| !text.is_empty())?;
        by(text).map_err(|problem| self.refuse(name, problem)).ok()
    }

    fn refuse(&mut self, name: &str, problem: impl Display) {
        self.first_error.get_or_insert_with(|| FieldError::new(name, problem));
    }

    pub fn word(&mut self, name: &str) -> Option<String> {
        self.parse(name, |text| match text.contains(char::is_whitespace) {
            true => Err(format!("{text:?} has a space in it")),
            false => Ok(text.to_owned()),
        })
    }

    /// A wrong one is not quoted, since it may hold a password.
    pub fn url(&mut self, name: &str) -> Option<Url> {
        self.parse(name, |text| match text.contains(char::is_whitespace) {
            true => Err("it has a space in it"),
            false => Ok(Url(text.to_owned())),
        })
    }

    pub fn word_or(&mut self, name: &str, default: &str) -> String {
        self.word(name).unwrap_or_else(|| default.to_owned())
    }

    pub fn one_of(&mut self, name: &str, choices: &[&str]) -> Option<String> {
        self.parse(name, |text| match choices.contains(&text) {
            true => Ok(text.to_owned()),
            false => Err(format!("{text:?} is none of {}", choices.join(", "))),
        })
    }

    pub fn duration(&mut self, name: &str, default: Duration) -> Duration {
        self.parse(name, duration::parse).unwrap_or(default)
    }

    pub fn timeout(&mut self, name: &str, default: Duration) -> Duration {
        let timeout = self.duration(name, default);
        if timeout.is_zero() {
            self.refuse(name, "it must be longer than 0");
        }
        timeout
    }

    pub fn image(&mut self, prefix: &str, default: &str) -> Image {
        let name = self.word_or(&format!("{prefix}_IMAGE_NAME"), default);
        Image::new(name, self.word_or(&format!("{prefix}_IMAGE_TAG"), "latest"))
    }

    pub fn tool(&mut self, prefix: &str, default_image: &str) -> Tool {
        Tool { image: self.image(prefix, default_image), resources: self.resources(prefix) }
    }

    pub fn resources(&mut self, prefix: &str) -> Option<ResourceRequirements> {
        let mut all = ResourceRequirements::default();
        for resource in ["cpu", "memory"] {
            let name = |part: &str| format!("{prefix}_{}_{part}", resource.to_uppercase());
            let request = self.parse(&name("REQUESTS"), amount);
            let limit = self.parse(&name("LIMITS"), amount);
            if request.zip(limit).is_some_and(|(request, limit)| request > limit) {
                self.refuse(&name("REQUESTS"), format!("it is more than {}", name("LIMITS")));
            }
            for (list, amount) in [(&mut all.requests, request), (&mut all.limits, limit)] {
                if let Some(amount) = amount {
                    let amount = resource::Quantity(amount.to_string());
                    list.get_or_insert_default().insert(resource.to_owned(), amount);
                }
            }
        }
        (all != ResourceRequirements::default()).then_some(all)
    }
}

/// A quantity that is not negative.
pub(crate) fn amount(text: &str) -> Result<Quantity, String> {
    // Kubernetes reads a unit without a number as 0.
    let has_number = text.trim_start_matches(['+', '.']).starts_with(|c: char| c.is_ascii_digit());
    match text.parse() {
        Ok(amount) if has_number => Ok(amount),
        _ => Err(format!("{text:?} is not an amount, such as 500m, 2 or 1Gi")),
    }
}
