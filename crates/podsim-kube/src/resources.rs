//! Amounts of several resources, as requests, limits and capacities list them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource;

use crate::Quantity;

/// A quantity for each resource name. What is not listed is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources(BTreeMap<String, Quantity>);

impl Resources {
    /// The values of a resource list from the API.
    pub fn of(list: Option<&BTreeMap<String, resource::Quantity>>) -> Self {
        list.into_iter()
            .flatten()
            .map(|(name, amount)| (name.clone(), Quantity::of(amount)))
            .collect()
    }

    /// The amount of one resource.
    pub fn get(&self, name: &str) -> Quantity {
        self.0.get(name).copied().unwrap_or_default()
    }

    /// Replaces the amount of one resource.
    pub fn set(&mut self, name: &str, amount: Quantity) {
        self.0.insert(name.to_owned(), amount);
    }

    /// Each listed resource, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    /// Adds `other`, resource by resource.
    pub fn add(&mut self, other: &Self) {
        for (name, amount) in other.iter() {
            self.set(name, self.get(name) + amount);
        }
    }

    /// Raises each resource to at least what `other` has.
    pub fn raise_to(&mut self, other: &Self) {
        for (name, amount) in other.iter() {
            self.set(name, self.get(name).max(amount));
        }
    }
}

impl FromIterator<(String, Quantity)> for Resources {
    fn from_iter<I: IntoIterator<Item = (String, Quantity)>>(amounts: I) -> Self {
        Self(amounts.into_iter().collect())
    }
}
