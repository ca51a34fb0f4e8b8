//! The way to a sink.

mod lines;
mod memory;
mod webhook;

use std::error::Error;

pub use self::{
    lines::JsonLines,
    memory::Memory,
    webhook::{Webhook, WebhookError},
};
use crate::Event;

/// Gets events to a sink.
///
/// It gets one batch at a time, and need not retry: the [`Reporter`](crate::Reporter) does that.
pub trait Sender: Send + 'static {
    /// Returns `Ok` only once the sink has every event of the batch for good.
    ///
    /// After an error the sink may have some or all of them, and gets them again. The future is
    /// dropped if it takes too long.
    fn send(&mut self, batch: &Batch) -> impl Future<Output = Result<(), SendError>> + Send;
}

/// Why a batch may not have arrived.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The sink is down, or its answer was lost. The batch is sent again later.
    #[error("the sink is unavailable")]
    Unavailable(#[source] Box<dyn Error + Send + Sync>),
    /// The sink will not take something in the batch. It is sent again in parts, until the events
    /// at fault stand alone.
    #[error("the sink rejected it")]
    Rejected(#[source] Box<dyn Error + Send + Sync>),
}

impl SendError {
    /// What an HTTP status that is no success means. 400, 409, 413 and 422 blame what was sent;
    /// any other may be mended at the sink's end.
    pub fn of_status(status: u16, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        match status {
            400 | 409 | 413 | 422 => Self::Rejected(cause.into()),
            _ => Self::Unavailable(cause.into()),
        }
    }
}

/// Events to send together, in order. There is at least one.
#[derive(Debug)]
pub struct Batch(pub(crate) Vec<Encoded>);

/// An event is encoded once, so that its size is known and every attempt sends the same bytes.
#[derive(Debug)]
pub(crate) struct Encoded {
    pub event: Event,
    pub json: Vec<u8>,
}

impl Batch {
    /// The events.
    pub fn events(&self) -> impl ExactSizeIterator<Item = &Event> {
        self.0.iter().map(|item| &item.event)
    }

    /// The events as a JSON array. It is no longer than `max_batch_bytes`.
    pub fn to_json(&self) -> Vec<u8> {
        let mut json = self.joined(b"[", b',');
        json.pop();
        json.push(b']');
        json
    }

    /// The events as JSON, each on a line. It is no longer than `max_batch_bytes`.
    pub fn to_json_lines(&self) -> Vec<u8> {
        self.joined(b"", b'\n')
    }

    fn joined(&self, start: &[u8], after_each: u8) -> Vec<u8> {
        let mut bytes = start.to_vec();
        bytes.reserve(self.0.iter().map(|item| item.json.len() + 1).sum());
        for item in &self.0 {
            bytes.extend_from_slice(&item.json);
            bytes.push(after_each);
        }
        bytes
    }
}
