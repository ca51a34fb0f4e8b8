//! Finds where the streams of HTTP/2 begin and end. Settings, pings and window updates ask nothing.

use super::{patience::Subject, waits::Waits};

pub(super) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const END_STREAM: u8 = 1;

#[derive(Default)]
pub(super) struct Streams {
    outgoing: Frames,
    incoming: Frames,
    newest: u32,
}

impl Streams {
    pub fn sent(&mut self, bytes: &[u8], waits: &mut Waits) {
        self.outgoing.read(bytes, |Frame { kind, stream, .. }| match kind {
            HEADERS if stream > self.newest => {
                self.newest = stream;
                waits.ask(stream, Subject::Http2);
            }
            HEADERS | DATA => waits.ask_on(stream),
            RST_STREAM => waits.cancel(stream),
            _ => {}
        });
    }

    pub fn received(&mut self, bytes: &[u8], waits: &mut Waits) {
        self.incoming.read(bytes, |Frame { kind, flags, stream }| match kind {
            HEADERS | DATA if flags & END_STREAM == 0 => waits.hear(stream),
            HEADERS | DATA | RST_STREAM => waits.finish(stream),
            _ => {}
        });
    }
}

struct Frame {
    kind: u8,
    flags: u8,
    stream: u32,
}

/// The frames of one direction.
#[derive(Default)]
struct Frames {
    header: [u8; 9],
    /// How many bytes of the present frame have passed.
    position: usize,
}

impl Frames {
    /// Calls `on_frame` for each frame that ends in `bytes`.
    fn read(&mut self, mut bytes: &[u8], mut on_frame: impl FnMut(Frame)) {
        while let Some(&first) = bytes.first() {
            let step = match self.header.get_mut(self.position) {
                Some(slot) => {
                    *slot = first;
                    1
                }
                None => bytes.len().min(self.size() - self.position),
            };
            (self.position, bytes) = (self.position + step, &bytes[step..]);
            if self.position == self.size() {
                let [_, _, _, kind, flags, stream @ ..] = self.header;
                on_frame(Frame { kind, flags, stream: u32::from_be_bytes(stream) & !(1 << 31) });
                self.position = 0;
            }
        }
    }

    fn size(&self) -> usize {
        let [high, middle, low, ..] = self.header;
        self.header.len() + u32::from_be_bytes([0, high, middle, low]) as usize
    }
}
