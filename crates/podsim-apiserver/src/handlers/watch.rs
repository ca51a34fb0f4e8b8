//! Watches: a position in a collection's history, streamed as events.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use futures::StreamExt;
use serde_json::json;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::{
    Handler,
    present::{Presenter, metadata_only},
    selection::Selection,
};
use crate::{
    Answer, ApiError, ApiServer, Change, ChangeKind, Form, ListOptions, WatchEvent,
    conversion::Conversion,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);
/// A last bookmark comes this long before the timeout, so that the client resumes from a recent version.
const LAST_BOOKMARK_LEAD: Duration = Duration::from_secs(2);
const CHANGES_PER_READ: usize = 64;

struct Watch {
    server: ApiServer,
    selection: Selection,
    presenter: Presenter,
    conversion: Conversion,
    changed: Arc<Notify>,
    /// All changes up to this revision are sent or in `ready`.
    position: u64,
    ready: VecDeque<WatchEvent>,
    /// Timeouts are the client's, so they run on tokio's clock even where the cluster's is sped up.
    deadline: Instant,
    next_bookmark: Option<Instant>,
    has_ended: bool,
}

impl Handler<'_> {
    pub(super) async fn watch(&self, options: ListOptions) -> Result<Answer, ApiError> {
        let ListOptions {
            resource_version, timeout, allows_bookmarks, sends_initial_events, ..
        } = options;
        let selection = self.selection(options)?;
        let from = resource_version.filter(|version| *version > 0);
        let (position, mut initial) = match from {
            _ if sends_initial_events.unwrap_or(from.is_none()) => {
                self.snapshot(resource_version, None).await?
            }
            Some(version) => (version, Vec::new()),
            None => (self.server.revision(), Vec::new()),
        };
        initial.retain(|object| selection.matches(object));
        let added = |object| WatchEvent::Changed(ChangeKind::Added, object);
        let changed = self.server.state().store.signal(&self.target.resource.stored_as);
        let mut watch = Watch {
            server: self.server.clone(),
            selection,
            presenter: self.presenter(),
            conversion: self.conversion.clone(),
            changed,
            position,
            ready: initial.into_iter().map(added).collect(),
            deadline: Instant::now() + timeout.unwrap_or(DEFAULT_TIMEOUT),
            next_bookmark: None,
            has_ended: false,
        };
        if allows_bookmarks && sends_initial_events == Some(true) {
            watch.ready.push_back(watch.bookmark(true));
        }
        if allows_bookmarks && !matches!(self.form, Form::Table(_)) {
            watch.plan_bookmark();
        }
        let events = futures::stream::unfold(watch, |mut watch| async move {
            let event = match watch.next().await? {
                WatchEvent::Changed(kind, stored) => {
                    WatchEvent::Changed(kind, watch.presenter.object(&stored))
                }
                other => other,
            };
            Some((event, watch))
        });
        Ok(Answer::Watch(events.boxed()))
    }
}

impl Watch {
    async fn next(&mut self) -> Option<WatchEvent> {
        let changed = self.changed.clone();
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Some(event);
            }
            let now = Instant::now();
            if self.has_ended || now >= self.deadline {
                return None;
            }
            // Made before the read, so that no write can fall between the two.
            let notified = changed.notified();
            match self.read_changes().await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => {
                    self.has_ended = true;
                    return Some(WatchEvent::Error(error.to_status()));
                }
            }
            if self.next_bookmark.is_some_and(|due| due <= now) {
                self.plan_bookmark();
                return Some(self.bookmark(false));
            }
            tokio::select! {
                biased;
                () = notified => {}
                () = sleep_until(self.next_bookmark.unwrap_or(self.deadline)) => {}
            }
        }
    }

    fn plan_bookmark(&mut self) {
        let now = Instant::now();
        let last = self.deadline.checked_sub(LAST_BOOKMARK_LEAD).filter(|last| *last > now);
        self.next_bookmark = last.map(|last| last.min(now + BOOKMARK_INTERVAL));
    }

    /// Moves on through the history, and says whether there was anything new.
    async fn read_changes(&mut self) -> Result<bool, ApiError> {
        let mut changes = self.next_changes()?;
        if changes.is_empty() {
            return Ok(self.has_ended);
        }
        let versions: Vec<_> = changes
            .iter_mut()
            .flat_map(|it| it.previous.iter_mut().chain([&mut it.object]))
            .collect();
        self.conversion.to_served(&self.presenter.resource, versions).await?;
        self.ready.extend(changes.into_iter().filter_map(|change| seen(&self.selection, change)));
        Ok(true)
    }

    fn next_changes(&mut self) -> Result<Vec<Change>, ApiError> {
        let (resource, state) = (&self.presenter.resource, self.server.state());
        let changes = state.store.changes_after(&resource.stored_as, self.position)?;
        let changes: Vec<_> = changes.take(CHANGES_PER_READ).cloned().collect();
        if let Some(last) = changes.last() {
            self.position = last.object.meta.resource_version;
        } else {
            self.position = self.position.max(state.store.revision());
            // A changed or deleted definition ends its watches, and clients come back for the new one.
            self.has_ended = resource.is_custom
                && !state.registry.serving(resource).is_some_and(|it| Arc::ptr_eq(it, resource));
        }
        Ok(changes)
    }

    fn bookmark(&self, ends_initial_events: bool) -> WatchEvent {
        let resource = &self.presenter.resource;
        let mut object = json!({
            "kind": resource.kind, "apiVersion": resource.api_version,
            "metadata": {"resourceVersion": self.position.to_string()},
        });
        if ends_initial_events {
            object["metadata"]["annotations"] = json!({"k8s.io/initial-events-end": "true"});
        }
        if self.presenter.form != Form::Whole {
            return WatchEvent::Bookmark(metadata_only(&object));
        }
        // Go writes the kind's zero values here too. Decoding adds them, and finds no fault in these fields.
        let _ = resource.schema().decode(&mut object);
        WatchEvent::Bookmark(object)
    }
}

/// A change as a selection sees it: an object that enters it is added, and one that leaves it is deleted.
fn seen(
    selection: &Selection,
    Change { kind, object, previous, .. }: Change,
) -> Option<WatchEvent> {
    let before = previous.filter(|previous| selection.matches(previous));
    match (before, kind != ChangeKind::Deleted && selection.matches(&object)) {
        (None, false) => None,
        (None, true) => Some(WatchEvent::Changed(ChangeKind::Added, object)),
        (Some(before), false) if kind != ChangeKind::Deleted => Some(WatchEvent::Changed(
            ChangeKind::Deleted,
            Arc::new(before.revised(object.meta.resource_version, &[])),
        )),
        (Some(_), _) => Some(WatchEvent::Changed(kind, object)),
    }
}
