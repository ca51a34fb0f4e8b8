//! What a component has at hand while it works: the [`Context`], and the means to write.

use std::{ops::Deref, sync::Arc};

use parking_lot::Mutex;
use podsim_apiserver::{Object, Writer};

use super::{Context, Recorder, Severity, Subject, gate::Gate};

/// Writes objects and Events under one component's names.
pub(crate) struct Client {
    cx: Context,
    pub writer: Writer,
    recorder: Arc<Mutex<Recorder>>,
}

impl Client {
    pub(super) fn new(cx: &Context, manager: &str, recorder: Recorder) -> Self {
        let (writer, recorder) = (cx.server.writer(manager), Arc::new(Mutex::new(recorder)));
        Self { cx: cx.clone(), writer, recorder }
    }

    /// The same client, whose writes wait at `gate`. Its Events do not.
    pub(super) fn behind(self, gate: Arc<Gate>) -> Self {
        Self { writer: self.writer.behind(gate), ..self }
    }

    /// The same client, for a unit of work that begins in `cx`.
    pub(super) fn within(&self, cx: &Context) -> Self {
        Self { cx: cx.clone(), writer: self.writer.clone(), recorder: self.recorder.clone() }
    }

    pub fn normal(&self, about: &Object, reason: &str, message: impl AsRef<str>) {
        self.record(about, Severity::Normal, reason, "", message.as_ref());
    }

    pub fn warning(&self, about: &Object, reason: &str, message: impl AsRef<str>) {
        self.record(about, Severity::Warning, reason, "", message.as_ref());
    }

    pub fn record(&self, about: &Object, level: Severity, reason: &str, action: &str, text: &str) {
        self.recorder.lock().record(self, &Subject::of(about), level, reason, action, text);
    }
}

impl Deref for Client {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.cx
    }
}
