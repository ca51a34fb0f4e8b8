//! A profile: strategies, and the filters that they share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Args;
use crate::plugin::Plugin;
use crate::protections::Protections;
use crate::{Filter, Input, Plugins, Strategy};

const DEFAULT_EVICTOR: &str = "DefaultEvictor";

type Named<T> = Vec<(String, Arc<T>)>;

#[derive(Clone, Default)]
pub(crate) struct Profile {
    pub name: String,
    pub protections: Protections,
    pub filters: Named<dyn Filter>,
    pub deschedule: Named<dyn Strategy>,
    pub balance: Named<dyn Strategy>,
}

impl Profile {
    pub(super) fn read(args: &Args<'_>, plugins: &Plugins) -> Self {
        let mut profile = Self { name: args.get("name").unwrap_or_default(), ..Self::default() };
        let known: Vec<_> = plugins.0.keys().map(String::as_str).chain([DEFAULT_EVICTOR]).collect();
        let (mut seen, mut built) = (BTreeSet::new(), BTreeMap::new());
        let entries = args.sections("pluginConfig");
        let mut configured = Vec::new();
        for entry in &entries {
            // Arguments cannot be judged without their plugin.
            entry.has("args");
            let name = entry.require::<String>("name").and_then(|_| entry.word("name", &known));
            let Some(name) = name else { continue };
            if !seen.insert(name) {
                entry.complain("name", &format!("`{name}` is already configured in this profile"));
            }
            configured.push((name, entry));
            match plugins.0.get(name) {
                Some(build) => _ = built.insert(name, build(&entry.section("args"))),
                None => profile.protections = Protections::read(&entry.section("args")),
            }
        }
        let points = args.section("plugins");
        let mut disabled_at = Vec::new();
        for point in POINTS {
            let lists = points.section(point);
            let disabled = lists.words("disabled", &known);
            if disabled.contains(&DEFAULT_EVICTOR) {
                lists.complain("disabled", "DefaultEvictor cannot be turned off");
            }
            for name in lists.words("enabled", &known) {
                if !disabled.contains(&name)
                    && let Err(problem) = profile.enable(point, name, built.get(name).cloned())
                {
                    lists.complain("enabled", &format!("`{name}` {problem}"));
                }
            }
            disabled_at.extend(disabled.into_iter().map(|name| (point, name)));
        }
        for (point, name) in disabled_at.iter().filter(|(_, name)| profile.runs(name)) {
            let problem = format!("`{name}` still runs, as another list enables it");
            points.warn(point, &problem);
        }
        for (name, entry) in configured.into_iter().filter(|(name, _)| !profile.runs(name)) {
            let Some(point) = built.get(name).map(Plugin::point) else { continue };
            let problem = match disabled_at.iter().any(|(_, disabled)| *disabled == name) {
                true => format!("`{name}` is configured but disabled, so it does not run"),
                false => format!(
                    "`{name}` is configured but not enabled, so it does not run; \
                     list it under `plugins.{point}.enabled`"
                ),
            };
            entry.warn("name", &problem);
        }
        if profile.is_idle() {
            args.warn("plugins", "this profile enables no strategy, so it evicts nothing");
        }
        profile
    }

    pub(super) fn is_idle(&self) -> bool {
        self.deschedule.is_empty() && self.balance.is_empty()
    }

    fn runs(&self, plugin: &str) -> bool {
        let strategies = self.deschedule.iter().chain(&self.balance).map(|(name, _)| name);
        strategies.chain(self.filters.iter().map(|(name, _)| name)).any(|name| name == plugin)
    }

    fn enable(&mut self, point: &str, name: &str, plugin: Option<Plugin>) -> Result<(), &str> {
        let filters = point == "filter" || point.eq_ignore_ascii_case("preEvictionFilter");
        let name = name.to_owned();
        match (point, plugin) {
            ("deschedule", Some(Plugin::Deschedule(it))) => self.deschedule.push((name, it)),
            ("balance", Some(Plugin::Balance(it))) => self.balance.push((name, it)),
            (_, Some(Plugin::Filter(it))) if filters => self.filters.push((name, it)),
            (_, Some(Plugin::Deschedule(_))) => return Err("belongs under `deschedule`"),
            (_, Some(Plugin::Balance(_))) => return Err("belongs under `balance`"),
            (_, None) if name != DEFAULT_EVICTOR => return Err("needs an entry in `pluginConfig`"),
            _ if filters => {}
            _ => return Err("belongs under `filter`"),
        }
        Ok(())
    }

    pub(super) fn needs(&self) -> Vec<Input> {
        let strategies = self.deschedule.iter().chain(&self.balance).flat_map(|(_, it)| it.needs());
        let filters = self.filters.iter().flat_map(|(_, filter)| filter.needs());
        strategies.chain(filters).chain(self.protections.needs()).collect()
    }
}

const POINTS: [&str; 7] = [
    "deschedule",
    "balance",
    "filter",
    "preEvictionFilter",
    "preevictionfilter",
    "presort",
    "sort",
];
