//! Reads the list of controllers, with their settings.

use podsim_kube::alternatives;
use podsim_story::PodSettings;
use serde_json::Value;

use super::{Cursor, Reader, deserialize};
use crate::{ControllerSpec, registry::PROGRAM};

pub(super) const GIVE_A_COMMAND: &str = "give the command after `--`";

impl Reader<'_> {
    /// Those that the scenario at `at` lists, and the program if it lists none of the code under test.
    pub(super) fn controllers(&mut self, at: Cursor<'_>) -> Vec<ControllerSpec> {
        let has_a_program = self.registry.has_a_program()
            || self.registry.may_lack_the_program && speaks_of_a_program(at);
        let read = |at: Cursor<'_>| at.list(|at| self.controller(at, has_a_program));
        let mut listed = at.get("controllers").and_then(read).unwrap_or_default();
        if has_a_program && self.controllers.iter().all(|it| self.registry.controller(it).is_some())
        {
            self.controllers.push(PROGRAM.to_owned());
            listed.push(ControllerSpec { name: PROGRAM.to_owned(), settings: Value::Null });
        }
        listed
    }

    fn controller(&mut self, at: Cursor<'_>, has_a_program: bool) -> Option<ControllerSpec> {
        let written = if at.is_map() { at.json() } else { at.text()?.into() };
        let ControllerSpec { name, settings } = deserialize(at, written)?;
        if self.controllers.contains(&name) {
            return at.wrong(format!("the controller `{name}` is listed twice"));
        }
        self.controllers.push(name.clone());
        if let Some(kind) = self.registry.controller(&name) {
            let settings = kind.with_files(settings, self.folder);
            return match settings.and_then(|settings| kind.check(&settings).map(|()| settings)) {
                Ok(settings) => Some(ControllerSpec { name, settings }),
                Err(cause) => at.wrong(format!("wrong settings for `{name}`: {cause}")),
            };
        }
        if self.registry.under_test.is_none() && !(has_a_program && name == PROGRAM) {
            let help = match self.registry.controller_names().next() {
                _ if name == PROGRAM => GIVE_A_COMMAND.to_owned(),
                Some(_) => alternatives(&name, self.registry.controller_names()),
                None => "no controller is registered with this program".to_owned(),
            };
            return at.advise(format!("unknown controller `{name}`"), help);
        }
        let settings = match settings {
            Value::Null => Value::Null,
            _ => serde_json::to_value(self.read::<PodSettings>(at.get(&name)?)?).ok()?,
        };
        Some(ControllerSpec { name, settings })
    }
}

/// Whether the scenario names the controller `command`, or lists none and wants one to settle.
fn speaks_of_a_program(scenario: Cursor<'_>) -> bool {
    let items = |key| {
        let list = scenario.get(key).map(|at| at.node.to_json()).unwrap_or_default();
        if let Value::Array(items) = list { items } else { vec![list] }
    };
    let names_it = |value: &Value| *value == PROGRAM || value["controller"] == PROGRAM;
    let verbs = ["crash", "stop", "restart", "hold", "release"];
    items("controllers").iter().any(|it| *it == PROGRAM || it.get(PROGRAM).is_some())
        || items("steps").iter().any(|step| verbs.iter().any(|verb| names_it(&step[verb])))
        || items("faults").iter().any(names_it)
        || scenario.get("controllers").is_none()
            && items("invariants").iter().any(|it| it.get("settles").is_some())
}
