//! When pods go that are finished and reported.

use std::time::Duration;

use serde::Deserialize;

use super::some_duration;

const AFTER: Duration = Duration::from_mins(3);
const FAILED_AFTER: Duration = Duration::from_mins(10);
const MAX_PODS: usize = 1000;

/// Each limit that is set deletes pods. The default has none.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Written")]
pub(crate) struct CleanUp {
    after: Option<Duration>,
    failed_after: Option<Duration>,
    pub max_pods: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    enabled: Option<bool>,
    #[serde(deserialize_with = "some_duration")]
    after: Option<Duration>,
    #[serde(deserialize_with = "some_duration")]
    failed_after: Option<Duration>,
    max_pods: Option<usize>,
}

impl From<Written> for CleanUp {
    fn from(Written { enabled, after, failed_after, max_pods }: Written) -> Self {
        let (after, max_pods) = match enabled {
            Some(false) => return Self::default(),
            Some(true) => (after.or(Some(AFTER)), max_pods.or(Some(MAX_PODS))),
            None => (after, max_pods),
        };
        // A failed pod stays at least as long as any other.
        let failed_after =
            after.map(|it| it.max(failed_after.unwrap_or(FAILED_AFTER))).or(failed_after);
        Self { after, failed_after, max_pods }
    }
}

impl CleanUp {
    /// How long a pod in this phase is kept; none is for ever.
    pub fn age_for(&self, phase: &str) -> Option<Duration> {
        if phase == "Failed" { self.failed_after } else { self.after }
    }
}
