//! Sorts failures into an operator's categories.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Event, Pod};
use podsim_kube::pod;
use serde::Deserialize;

use super::EventMatcher;
use crate::{
    Failure, SettingsError,
    facts::{self, text},
    settings::{Pattern, require},
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Categories {
    default_category: Option<String>,
    default_subcategory: Option<String>,
    categories: Vec<Category>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Category {
    name: String,
    #[serde(default)]
    action: Action,
    rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
enum Action {
    #[default]
    Retain,
    Delete,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Rule {
    container_name: Option<String>,
    on_conditions: Option<Vec<Condition>>,
    on_exit_codes: Option<ExitCodes>,
    on_termination_message: Option<Text>,
    on_pod_error: Option<Text>,
    on_pod_events: Option<EventMatcher>,
    subcategory: Option<String>,
    hint: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
enum Condition {
    #[serde(rename = "OOMKilled")]
    OomKilled,
    Evicted,
    DeadlineExceeded,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ExitCodes {
    operator: Operator,
    values: Vec<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
enum Operator {
    In,
    NotIn,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Text {
    pattern: Pattern,
}

impl Categories {
    /// Gives a failure its category and hint. True if its pod is to be deleted before the report.
    pub fn label(&self, failure: &mut Failure, pod: &Pod, events: &[&Event]) -> bool {
        let found = self.categories.iter().find_map(|category| {
            let mut rules = category.rules.iter();
            Some((category, rules.find(|rule| rule.matches(pod, &failure.message, events))?))
        });
        let Some((category, rule)) = found else {
            failure.category.clone_from(&self.default_category);
            failure.subcategory.clone_from(&self.default_subcategory);
            return false;
        };
        failure.category = Some(category.name.clone());
        failure.subcategory.clone_from(&rule.subcategory);
        failure.message.extend(rule.hint.iter().flat_map(|hint| ["\n\n", hint]));
        category.action == Action::Delete
    }

    pub fn check(&self) -> Result<(), SettingsError> {
        let mut names = BTreeSet::new();
        for (index, Category { name, rules, .. }) in self.categories.iter().enumerate() {
            let place = |key: &str| format!("errorCategories.categories[{index}].{key}");
            require((1..=63).contains(&name.len()), &place("name"), "must have 1 to 63 bytes")?;
            require(names.insert(name), &place("name"), "an earlier category has this name")?;
            require(!rules.is_empty(), &place("rules"), "a category needs a rule")?;
            for (index, rule) in rules.iter().enumerate() {
                let cause = "a rule needs exactly one of `onConditions`, `onExitCodes`, \
                             `onTerminationMessage`, `onPodError` and `onPodEvents`";
                require(rule.matchers() == 1, &place(&format!("rules[{index}]")), cause)?;
            }
        }
        Ok(())
    }
}

impl Rule {
    fn matchers(&self) -> usize {
        usize::from(self.on_conditions.is_some())
            + usize::from(self.on_exit_codes.is_some())
            + usize::from(self.on_termination_message.is_some())
            + usize::from(self.on_pod_error.is_some())
            + usize::from(self.on_pod_events.is_some())
    }

    fn matches(&self, pod: &Pod, message: &str, events: &[&Event]) -> bool {
        let exits = || {
            let is_meant = |name: &String| self.container_name.as_ref().is_none_or(|it| it == name);
            facts::statuses(pod).filter(move |it| is_meant(&it.name)).filter_map(facts::failed_exit)
        };
        let holds = |condition: &Condition| match condition {
            Condition::OomKilled => exits().any(|exit| text(&exit.reason) == "OOMKilled"),
            Condition::Evicted => pod::reason(pod) == "Evicted",
            Condition::DeadlineExceeded => pod::reason(pod) == "DeadlineExceeded",
        };
        let has_code = |ExitCodes { operator, values }: &ExitCodes| {
            exits().any(|exit| values.contains(&exit.exit_code) == (*operator == Operator::In))
        };
        let was_said = |it: &Text| exits().any(|exit| it.pattern.finds(text(&exit.message)));
        self.on_conditions.iter().flatten().any(holds)
            || self.on_exit_codes.iter().any(has_code)
            || self.on_termination_message.iter().any(was_said)
            || self.on_pod_error.iter().any(|it| it.pattern.finds(message))
            || self.on_pod_events.iter().any(|it| events.iter().any(|event| it.matches(event)))
    }
}
