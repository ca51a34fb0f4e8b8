//! Watches: a position in a collection's history, streamed as one event a line.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use bytes::Bytes;
use serde_json::json;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::{
    Request, Response,
    accept::Form,
    answer::{self, Presenter},
    query::check_options,
    selection::Selection,
};
use crate::{ApiError, ApiServer, Change, ChangeKind, FieldError, Object};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const LONGEST_TIMEOUT_SECONDS: i64 = 365 * 24 * 60 * 60;
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);
/// A last bookmark comes this long before the timeout, so that the client resumes from a recent version.
const LAST_BOOKMARK_LEAD: Duration = Duration::from_secs(2);
const CHANGES_PER_READ: usize = 64;

enum Event {
    Object(ChangeKind, Arc<Object>),
    Bookmark { revision: u64, ends_initial_events: bool },
    Error(ApiError),
}

struct Watch {
    server: ApiServer,
    selection: Selection,
    presenter: Presenter,
    changed: Arc<Notify>,
    /// All changes up to this revision are sent or in `ready`.
    position: u64,
    ready: VecDeque<Event>,
    /// Timeouts are the client's, so they run on tokio's clock even where the cluster's is sped up.
    deadline: Instant,
    next_bookmark: Option<Instant>,
    has_ended: bool,
}

impl Request<'_> {
    pub(super) fn watch(&self) -> Result<Response, ApiError> {
        let selection = self.selection()?;
        let asked = self.query.resource_version()?;
        let timeout = self.query.int("timeoutSeconds")?.filter(|seconds| *seconds > 0);
        let timeout = timeout.map_or(DEFAULT_TIMEOUT, |seconds| {
            Duration::from_secs(seconds.min(LONGEST_TIMEOUT_SECONDS).unsigned_abs())
        });
        let initial_events = self.query.optional_flag("sendInitialEvents");
        check_options("ListOptions", self.watch_option_errors(initial_events.is_some()))?;

        let from = asked.filter(|version| *version > 0);
        let (position, initial) = match from {
            _ if initial_events.unwrap_or(from.is_none()) => self.snapshot(asked, None)?,
            Some(version) => (version, Vec::new()),
            None => (self.server.revision(), Vec::new()),
        };
        let initial = initial.into_iter().filter(|object| selection.matches(object));
        let mut ready: VecDeque<_> =
            initial.map(|object| Event::Object(ChangeKind::Added, object)).collect();
        let wants_bookmarks = self.query.flag("allowWatchBookmarks");
        if wants_bookmarks && initial_events == Some(true) {
            ready.push_back(Event::Bookmark { revision: position, ends_initial_events: true });
        }
        let changed = self.server.state().store.signal(&self.target.resource.stored_as);
        let mut watch = Watch {
            server: self.server.clone(),
            selection,
            presenter: self.presenter()?,
            changed,
            position,
            ready,
            deadline: Instant::now() + timeout,
            next_bookmark: None,
            has_ended: false,
        };
        if wants_bookmarks && self.accepted.form != Form::Table {
            watch.plan_bookmark();
        }
        let lines = futures::stream::unfold(watch, async |mut watch| {
            let event = watch.next().await?;
            Some((watch.line(event), watch))
        });
        Ok(answer::streamed(answer::JSON, lines))
    }

    fn watch_option_errors(&self, mentions_initial_events: bool) -> Vec<FieldError> {
        const MATCH: &str = "resourceVersionMatch";
        let matching = self.query.text(MATCH);
        let mut errors = Vec::new();
        if mentions_initial_events && matching != "NotOlderThan" {
            errors.push(FieldError::forbidden(
                MATCH,
                "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan",
            ));
        }
        if !matching.is_empty() {
            if !mentions_initial_events {
                let detail = "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided";
                errors.push(FieldError::forbidden(MATCH, detail));
            }
            if matching != "NotOlderThan" {
                errors.push(FieldError::unsupported(MATCH, matching, &["NotOlderThan"]));
            }
        }
        errors
    }
}

impl Watch {
    async fn next(&mut self) -> Option<Event> {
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
            if self.read_changes() {
                continue;
            }
            if self.next_bookmark.is_some_and(|due| due <= now) {
                self.plan_bookmark();
                return Some(Event::Bookmark {
                    revision: self.position,
                    ends_initial_events: false,
                });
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
    fn read_changes(&mut self) -> bool {
        let resource = &self.presenter.resource;
        let state = self.server.state();
        let changes: Vec<Change> =
            match state.store.changes_after(&resource.stored_as, self.position) {
                Ok(changes) => changes.take(CHANGES_PER_READ).cloned().collect(),
                Err(compacted) => {
                    self.ready.push_back(Event::Error(compacted.into()));
                    self.has_ended = true;
                    return true;
                }
            };
        let Some(last) = changes.last() else {
            self.position = self.position.max(state.store.revision());
            // A changed or deleted definition ends its watches, and clients come back for the new one.
            let served = state.registry.find(&resource.api_version, resource.id.plural());
            self.has_ended =
                resource.is_custom && !served.is_some_and(|served| Arc::ptr_eq(served, resource));
            return self.has_ended;
        };
        drop(state);
        self.position = last.object.meta.resource_version;
        self.ready.extend(changes.into_iter().filter_map(|change| seen(&self.selection, change)));
        true
    }

    fn line(&self, event: Event) -> Bytes {
        let resource = &self.presenter.resource;
        let (kind, object) = match event {
            Event::Object(kind, object) => {
                (kind.name(), self.presenter.object(&object, self.server.clock().now()))
            }
            Event::Error(error) => ("ERROR", error.to_status().to_string().into()),
            Event::Bookmark { revision, ends_initial_events } => {
                let mut object = json!({
                    "kind": resource.kind, "apiVersion": resource.api_version,
                    "metadata": {"resourceVersion": revision.to_string()},
                });
                if ends_initial_events {
                    object["metadata"]["annotations"] =
                        json!({"k8s.io/initial-events-end": "true"});
                }
                if self.presenter.form == Form::Whole {
                    // Go writes the kind's zero values here too.
                    let _ = resource.schema().decode(&mut object);
                } else {
                    object = answer::metadata_only(&object);
                }
                ("BOOKMARK", object.to_string().into())
            }
        };
        [br#"{"type":""#, kind.as_bytes(), br#"","object":"#, &object, b"}\n"].concat().into()
    }
}

/// A change as a selection sees it: an object that enters it is added, and one that leaves it is deleted.
fn seen(selection: &Selection, Change { kind, object, previous, .. }: Change) -> Option<Event> {
    let before = previous.filter(|previous| selection.matches(previous));
    match (before, kind != ChangeKind::Deleted && selection.matches(&object)) {
        (None, false) => None,
        (None, true) => Some(Event::Object(ChangeKind::Added, object)),
        (Some(before), false) if kind != ChangeKind::Deleted => Some(Event::Object(
            ChangeKind::Deleted,
            Arc::new(before.revised(object.meta.resource_version, &[])),
        )),
        (Some(_), _) => Some(Event::Object(kind, object)),
    }
}
