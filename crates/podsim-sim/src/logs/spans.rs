//! Listens to `tracing`: its events, and the spans around them.

use std::{
    collections::BTreeMap,
    fmt::{self, Write},
    sync::{Arc, LazyLock},
    time::Duration,
};

use tracing::{
    Dispatch, Event, Level, Metadata, Subscriber,
    dispatcher::DefaultGuard,
    field::{Field, Visit},
    level_filters::LevelFilter,
    span::{Attributes, Id, Record},
    subscriber::Interest,
};
use tracing_core::span::Current;

use super::{CodeOwner, SpanField, is_of_interest, is_wanted, with_sink};

/// The span that `kube::runtime::Controller` opens around each reconcile.
const RECONCILE: &str = "reconciling object";
/// Its field that names the object.
pub(crate) const OBJECT_FIELD: &str = "object.ref";
/// `#[instrument]` records whole objects. Such a value goes as a whole, since a part of a Secret's
/// value could not be hidden.
const LONGEST_VALUE: usize = 1_000;

/// A reconcile that has begun and not finished.
pub(crate) struct Reconcile {
    pub object: Arc<str>,
    pub began: Duration,
    pub(super) owner: Option<CodeOwner>,
}

#[derive(Default)]
pub(super) struct Spans {
    open: BTreeMap<u64, Span>,
    entered: Vec<u64>,
    last_id: u64,
}

/// It has copies of what it needs from its parents, so that a task which outlives a reconcile does
/// not keep that open.
struct Span {
    metadata: &'static Metadata<'static>,
    handles: usize,
    fields: Vec<SpanField>,
    reconcile: Option<Arc<Reconcile>>,
}

impl Spans {
    /// Those that have not finished, the oldest first.
    pub fn reconciles(&self) -> impl Iterator<Item = &Arc<Reconcile>> {
        let own = self.open.values().filter(|span| span.metadata.name() == RECONCILE);
        own.flat_map(|span| &span.reconcile)
    }

    pub fn current_reconcile(&self) -> Option<&Arc<Reconcile>> {
        self.parent(None, true)?.reconcile.as_ref()
    }

    pub fn current_fields(&self) -> Vec<SpanField> {
        fields_of(self.parent(None, true))
    }

    fn parent(&self, named: Option<&Id>, is_contextual: bool) -> Option<&Span> {
        let current = self.entered.last().copied().filter(|_| is_contextual);
        self.open.get(&named.map(Id::into_u64).or(current)?)
    }
}

fn fields_of(span: Option<&Span>) -> Vec<SpanField> {
    span.map(|span| span.fields.clone()).unwrap_or_default()
}

impl Span {
    fn add(&mut self, values: Values) {
        for (name, value) in values {
            // kube's reason for a reconcile is longer than most messages.
            let is_detail = self.metadata.name() == RECONCILE && name != OBJECT_FIELD;
            let level = if is_detail { Level::DEBUG } else { *self.metadata.level() };
            self.fields.retain(|outer| outer.name != name);
            self.fields.push(SpanField { name, value, level });
        }
    }
}

type Values = Vec<(&'static str, Arc<str>)>;

/// Formats outside the sink's borrow, since a `Debug` may log.
fn values(record: impl FnOnce(&mut dyn Visit)) -> Values {
    let keeps_all = with_sink(|sink| sink.keeps_all).unwrap_or_default();
    let mut values = Vec::new();
    record(&mut |field: &Field, value: &dyn fmt::Debug| {
        let mut text = String::new();
        if (keeps_all || field.name() == OBJECT_FIELD)
            && write!(text, "{value:?}").is_ok()
            && text.len() <= LONGEST_VALUE
        {
            values.push((field.name(), text.into()));
        }
    });
    values
}

pub(super) fn listen() -> DefaultGuard {
    // With only one dispatcher in the process, `tracing` asks the current thread's whether a call
    // site is of interest, and a thread without one would switch it off for all. Hence two.
    static DISPATCHERS: LazyLock<[Dispatch; 2]> =
        LazyLock::new(|| [Dispatch::new(Listener), Dispatch::new(Listener)]);
    tracing::dispatcher::set_default(&DISPATCHERS[0])
}

struct Listener;

fn is_followed(metadata: &Metadata<'_>) -> bool {
    metadata.name() == RECONCILE || is_of_interest(metadata.target(), *metadata.level())
}

impl Subscriber for Listener {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if is_followed(metadata) { Interest::sometimes() } else { Interest::never() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::DEBUG)
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        // Every run has the same spans, or a reconcile might end in one and not in its replay.
        match metadata.is_span() {
            true => is_followed(metadata),
            false => is_wanted(metadata.target(), *metadata.level()),
        }
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let (metadata, values) = (attributes.metadata(), values(|it| attributes.record(it)));
        let id = with_sink(|sink| {
            let parent = sink.spans.parent(attributes.parent(), attributes.is_contextual());
            let mut reconcile = parent.and_then(|parent| parent.reconcile.clone());
            if metadata.name() == RECONCILE {
                let object = values.iter().find(|(name, _)| *name == OBJECT_FIELD);
                let object = object.map(|(_, value)| Arc::clone(value)).unwrap_or_default();
                let (began, owner) = (sink.clock.elapsed(), sink.running());
                reconcile = Some(Arc::new(Reconcile { object, began, owner }));
            }
            let mut span = Span { metadata, handles: 1, fields: fields_of(parent), reconcile };
            span.add(values);
            sink.spans.last_id += 1;
            sink.spans.open.insert(sink.spans.last_id, span);
            sink.spans.last_id
        });
        Id::from_u64(id.unwrap_or(u64::MAX))
    }

    fn record(&self, id: &Id, record: &Record<'_>) {
        let values = values(|it| record.record(it));
        with_sink(|sink| sink.spans.open.get_mut(&id.into_u64()).map(|span| span.add(values)));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        let (mut message, mut others) = (String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            // A value that fails to format has said what it could.
            let _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                // `tracing-log` adds these to the `log` crate's lines.
                "log.target" | "log.module_path" | "log.file" | "log.line" => Ok(()),
                name => write!(others, " {name}={value:?}"),
            };
        });
        let text = (message + &others).trim_start().to_owned();
        with_sink(|sink| {
            let mut fields = fields_of(sink.spans.parent(event.parent(), event.is_contextual()));
            fields.retain(|outer| event.fields().all(|own| own.name() != outer.name));
            sink.log(*event.metadata().level(), text, fields);
        });
    }

    fn enter(&self, id: &Id) {
        with_sink(|sink| sink.spans.entered.push(id.into_u64()));
    }

    /// A guard that is held across an `await` leaves out of turn.
    fn exit(&self, id: &Id) {
        with_sink(|sink| {
            let entered = &mut sink.spans.entered;
            entered.iter().rposition(|it| *it == id.into_u64()).map(|at| entered.remove(at))
        });
    }

    /// kube carries the span into the reconcile's task as the current one.
    fn current_span(&self) -> Current {
        let current = with_sink(|sink| {
            let id = *sink.spans.entered.last()?;
            Some(Current::new(Id::from_u64(id), sink.spans.open.get(&id)?.metadata))
        });
        current.flatten().unwrap_or_else(Current::none)
    }

    fn clone_span(&self, id: &Id) -> Id {
        with_sink(|sink| sink.spans.open.get_mut(&id.into_u64()).map(|span| span.handles += 1));
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        let closed = with_sink(|sink| {
            let span = sink.spans.open.get_mut(&id.into_u64())?;
            span.handles -= 1;
            (span.handles == 0).then(|| sink.spans.open.remove(&id.into_u64()))
        });
        closed.flatten().is_some()
    }
}
