//! What a failure shows of an expectation: what was asked, what is there, and the last Events.

use podsim_apiserver::Object;

use super::Runner;
use crate::Evidence;
use crate::Expectation;
use crate::expect::{EventNote, Tally};
use crate::scenario::line_of;
use crate::timeline::{aligned, clipped, reference};

const LAST_EVENTS: usize = 8;

impl Runner<'_> {
    pub(super) fn evidence(
        &self,
        label: &str,
        expectation: &Expectation,
        tally: &Tally,
    ) -> Vec<Evidence> {
        let asked = Evidence::titled(format!(
            "{label}: {}",
            clipped(&line_of(&crate::secrets::masked(expectation, &self.objects.secrets)), 400)
        ));
        let (found, object) = tally.explain(self.scene());
        [asked, found].into_iter().chain(self.last_events(object.map(|object| &**object))).collect()
    }

    /// The content of the object that best shows why a wait has failed.
    pub(super) fn closest_content(&self, tally: &Tally) -> Option<Evidence> {
        let object = tally.explain(self.scene()).1?;
        let lines = podsim_sim::content(object, &self.objects.secrets);
        (!lines.is_empty()).then(|| Evidence::new(format!("{} holds:", reference(object)), lines))
    }

    /// The Events about `object`; or all of them, if it has none.
    pub(super) fn last_events(&self, object: Option<&Object>) -> Option<Evidence> {
        let mut events: Vec<_> =
            object.into_iter().flat_map(|object| self.objects.events_about(object)).collect();
        if events.is_empty() {
            events.extend(self.objects.events().filter(|event| {
                event.at > self.start || event.fields.involved_object.kind != "Node"
            }));
        }
        events.sort_by_key(|event| event.object.meta.resource_version);
        let row = |EventNote { at, fields, .. }: &EventNote| {
            let about = &fields.involved_object;
            let count = fields
                .count
                .filter(|count| *count > 1)
                .map(|count| format!(" (x{count})"))
                .unwrap_or_default();
            let text = format!(
                "{} {}{count}: {}",
                fields.r#type,
                fields.reason,
                clipped(&self.objects.secrets.hide(&fields.message), 240)
            );
            (self.since_start(*at), format!("{}/{}", about.kind.to_lowercase(), about.name), text)
        };
        let rows: Vec<_> = events
            .iter()
            .skip(events.len().saturating_sub(LAST_EVENTS))
            .map(|event| row(event))
            .collect();
        (!rows.is_empty()).then(|| Evidence::new("last events:", aligned(rows)))
    }
}
