//! The pod in which a controller under test would run.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    form::{self, AccountName, Time},
    spelling::is_default,
};

/// How a controller under test is run. Each setting that is left out has its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(title = "the settings of a controller's pod")]
#[non_exhaustive]
pub struct PodSettings {
    /// The account, as `NAME` or `NAMESPACE/NAME`, to which RBAC holds it. By default it may do anything.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<AccountName>")]
    pub service_account: Option<String>,
    /// How many instances run side by side, 1 unless given.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(title = "a number of replicas", range(min = 1, max = Self::MOST_REPLICAS))]
    pub replicas: Option<u32>,
    /// Environment variables for a program, beside podsim's own.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(schema_with = "form::environment")]
    pub env: BTreeMap<String, String>,
    /// How long each start takes before any code runs. By default it takes no time.
    #[serde(skip_serializing_if = "is_default", with = "Time")]
    pub start_time: Option<Duration>,
    /// How long a program has between SIGTERM and SIGKILL, 30s unless given.
    #[serde(skip_serializing_if = "is_default", with = "Time")]
    pub grace_period: Option<Duration>,
}

impl PodSettings {
    /// The most replicas that a controller may have.
    pub const MOST_REPLICAS: u32 = 20;

    /// These settings, with those of `other` where they say nothing.
    #[must_use]
    pub fn or(self, other: &Self) -> Self {
        Self {
            service_account: self.service_account.or_else(|| other.service_account.clone()),
            replicas: self.replicas.or(other.replicas),
            env: other.env.clone().into_iter().chain(self.env).collect(),
            start_time: self.start_time.or(other.start_time),
            grace_period: self.grace_period.or(other.grace_period),
        }
    }
}
