//! Listens to the `log` crate.

use std::sync::Once;

use log::{LevelFilter, Log, Metadata, Record};
use tracing::Level;

use super::{is_wanted, with_sink};

/// Becomes the process's logger, unless it has one.
///
/// A process can have only one, and `env_logger::init` panics if it comes second. So this waits
/// until a story is to be told, by when a test that wants its own has set it.
pub(super) fn listen() {
    static LOGGER: Once = Once::new();
    LOGGER.call_once(|| {
        if log::set_logger(&Logger).is_ok() {
            log::set_max_level(LevelFilter::Debug);
        }
    });
}

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        is_wanted(metadata.target(), level(metadata))
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            let text = record.args().to_string();
            with_sink(|sink| sink.log(level(record.metadata()), text, sink.spans.current_fields()));
        }
    }

    fn flush(&self) {}
}

fn level(metadata: &Metadata<'_>) -> Level {
    match metadata.level() {
        log::Level::Error => Level::ERROR,
        log::Level::Warn => Level::WARN,
        log::Level::Info => Level::INFO,
        log::Level::Debug => Level::DEBUG,
        log::Level::Trace => Level::TRACE,
    }
}
