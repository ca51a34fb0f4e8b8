//! Tells from the bytes on a connection whether its peer owes an answer, and how long to wait for it.
//!
//! Plain HTTP says where an answer ends. In TLS and other protocols, each write is taken for a
//! question, and the answer is over when the peer falls silent. All times here are real ones.

mod http1;
mod http2;
mod patience;
#[cfg(test)]
mod tests;
mod waits;

use std::time::Duration;

pub use self::patience::Experience;
pub(crate) use self::patience::Patience;
use self::{patience::Subject, waits::Waits};

/// The number of the exchange, where a protocol has one at a time.
const ONLY: u32 = 0;
/// An acknowledgement of HTTP/2 is no longer than this in TLS, and a request is.
const SHORT_WRITE: usize = 48;

/// What has been said on one connection, as its client sees it.
pub(crate) struct Conversation {
    protocol: Protocol,
    waits: Waits,
}

enum Protocol {
    Connecting,
    /// Nothing has been said. Some servers speak first.
    Undecided,
    Http1(http1::Exchanges),
    Http2(http2::Streams),
    Unknown,
}

/// The bytes are not of the protocol that they were taken for, or not any more.
struct OtherProtocol;

impl Conversation {
    pub fn new(peer: usize, patience: Patience, now: Duration) -> Self {
        let mut waits = Waits::new(peer, patience, now);
        waits.ask(ONLY, Subject::Connection);
        Self { protocol: Protocol::Connecting, waits }
    }

    pub fn is_connecting(&self) -> bool {
        matches!(self.protocol, Protocol::Connecting)
    }

    pub fn connected(&mut self, now: Duration) {
        self.waits.now = now;
        if self.is_connecting() {
            self.protocol = Protocol::Undecided;
            self.waits.finish(ONLY);
            self.waits.ask(ONLY, Subject::Greeting);
        }
    }

    pub fn sent(&mut self, mut bytes: &[u8], now: Duration) {
        self.connected(now);
        if matches!(self.protocol, Protocol::Undecided) {
            self.waits.clear();
            self.protocol = match bytes.strip_prefix(http2::PREFACE) {
                Some(frames) => {
                    bytes = frames;
                    Protocol::Http2(http2::Streams::default())
                }
                None => Protocol::Http1(http1::Exchanges::default()),
            };
        }
        let understood = match &mut self.protocol {
            Protocol::Http1(exchanges) => exchanges.sent(bytes, &mut self.waits),
            Protocol::Http2(streams) => return streams.sent(bytes, &mut self.waits),
            _ => Err(OtherProtocol),
        };
        if understood.is_err() {
            self.protocol = Protocol::Unknown;
            let is_short = bytes.len() <= SHORT_WRITE && !self.waits.has_unheard(&LONG);
            self.waits.ask(ONLY, Subject::Bytes { is_short });
        }
    }

    pub fn received(&mut self, bytes: &[u8], now: Duration) {
        self.connected(now);
        let understood = match &mut self.protocol {
            Protocol::Http1(exchanges) => exchanges.received(bytes, &mut self.waits),
            Protocol::Http2(streams) => return streams.received(bytes, &mut self.waits),
            _ => Err(OtherProtocol),
        };
        if understood.is_err() {
            self.protocol = Protocol::Unknown;
            self.waits.hear_without_end(ONLY);
        }
    }

    /// When an answer last began to come.
    pub fn last_answer(&self) -> Duration {
        self.waits.last_answer
    }

    pub fn expects_more(&self) -> bool {
        self.waits.any_is_on()
    }

    /// Gives up on what is overdue, and says whether anything is left. A peer that has answered
    /// another question at `peers_last_answer` may be working through a queue.
    pub fn keep_waiting(&mut self, now: Duration, peers_last_answer: Duration) -> bool {
        self.waits.now = now;
        self.waits.give_up_on_overdue(peers_last_answer);
        self.expects_more()
    }
}

const LONG: Subject = Subject::Bytes { is_short: false };
