//! What is kept of a run's writes: the trace, the timeline, and the last few for a failure.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{Change, ResourceId};
use podsim_sim::{Mask, Secrets};

use crate::Evidence;
use crate::Timeline;

const RECENT_WRITES: usize = 100;
const RECENT_LINES: usize = 10;

/// Takes in every write of one run.
pub struct Journal {
    start: Timestamp,
    namespace: String,
    /// Writing stops at the first error, which is kept.
    trace: io::Result<Option<Box<dyn Write + Send>>>,
    timeline: Option<Timeline>,
    recent: VecDeque<Change>,
    pub(crate) secrets: Secrets,
}

impl Journal {
    /// A journal for a run that starts at `start`, in `namespace`.
    pub fn new(
        start: Timestamp,
        namespace: &str,
        trace: Option<Box<dyn Write + Send>>,
        timeline: bool,
    ) -> Self {
        let timeline = timeline.then(|| Timeline::new(start, namespace));
        Self {
            start,
            namespace: namespace.to_owned(),
            trace: Ok(trace),
            timeline,
            recent: VecDeque::new(),
            secrets: Secrets::default(),
        }
    }

    /// Counts time from `start` instead. A run on the wall clock learns its start only as it begins.
    pub(crate) fn begin(&mut self, start: Timestamp) {
        self.start = start;
        self.timeline = self.timeline.take().map(|_| Timeline::new(start, &self.namespace));
    }

    /// Takes in what existed before the first step.
    pub(crate) fn record_existing(&mut self, change: &Change) {
        self.secrets.observe(change);
        self.write_trace(change, Duration::ZERO);
    }

    pub(crate) fn record(&mut self, change: &Change) {
        self.secrets.observe(change);
        self.write_trace(change, change.at.duration_since(self.start).unsigned_abs());
        if let Some(timeline) = &mut self.timeline {
            timeline.record(&self.secrets.masked(change, Mask::Numbered));
        }
        if change.object.resource != ResourceId::EVENTS {
            if self.recent.len() == RECENT_WRITES {
                self.recent.pop_front();
            }
            self.recent.push_back(change.clone());
        }
    }

    fn write_trace(&mut self, change: &Change, at: Duration) {
        let Ok(Some(out)) = &mut self.trace else { return };
        if let Err(cause) = crate::trace::write_line(out, change, at, &self.secrets) {
            self.trace = Err(cause);
        }
    }

    /// The end of the timeline, with the names that the objects really have.
    pub fn last_changes(&self) -> Option<Evidence> {
        let mut timeline = Timeline::new(self.start, &self.namespace).with_generated_names();
        for change in &self.recent {
            timeline.record(&self.secrets.masked(change, Mask::Numbered));
        }
        let lines = timeline.last_lines(RECENT_LINES);
        (!lines.is_empty()).then(|| Evidence::new("last changes:", lines))
    }

    /// Hands over the timeline, if one was kept.
    pub fn take_timeline(&mut self) -> Option<Timeline> {
        self.timeline.take()
    }

    /// Ends the trace, and says whether all of it was written.
    pub fn close_trace(&mut self) -> io::Result<()> {
        std::mem::replace(&mut self.trace, Ok(None))?.map_or(Ok(()), |mut out| out.flush())
    }
}
