//! Reads `faults`. The simulator knows their keys; this adds places and the scenario's own names.

use podsim_sim::faults::{Fault, FaultKind, Faults, read_fault, read_kind};

use super::{Reader, cursor::Cursor};
use crate::Diagnostic;

enum Item {
    Drawn(Vec<FaultKind>),
    Scripted(Fault),
}

impl Reader<'_> {
    pub(super) fn faults(&self, at: Cursor<'_>) -> Option<Faults> {
        let (mut drawn, mut scripted) = (Vec::new(), Vec::new());
        for item in at.one_or_more(|at| self.fault(at))? {
            match item {
                Item::Drawn(kinds) => drawn.extend(kinds),
                Item::Scripted(fault) => scripted.push(fault),
            }
        }
        Some(scripted.into_iter().fold(Faults::only(drawn), Faults::and))
    }

    fn fault(&self, at: Cursor<'_>) -> Option<Item> {
        if !at.is_map() {
            return match at.text()?.as_str() {
                "all" => Some(Item::Drawn(FaultKind::ALL.to_vec())),
                word => read_kind(word)
                    .map_or_else(|e| at.wrong(e), |kind| Some(Item::Drawn(vec![kind]))),
            };
        }
        // This notes repeated keys.
        at.map(|_| Some(()))?;
        let fault = match read_fault(&at.node.to_json()) {
            Ok(fault) => fault,
            Err(error) => {
                let entry = error.key.as_ref().and_then(|key| at.node.entry(key));
                let origin = entry.map_or(at.origin(), |entry| at.file.origin(entry.place));
                at.file.note(Diagnostic::error(origin, error.message));
                return None;
            }
        };
        let controller = at.get("controller").map(|at| self.controller_name(at));
        let kind = at.get("kind").map(|at| self.kind_name(at));
        [controller, kind]
            .into_iter()
            .flatten()
            .all(|name| name.is_some())
            .then_some(Item::Scripted(fault))
    }
}
