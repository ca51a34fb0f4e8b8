//! A controller's messages on their way to a service outside the cluster.
//!
//! To the faults, each message is a request that creates an object of the kind `sink`.

use std::future::pending;

use super::{
    Caller, Connection,
    request::{TRAVEL_TIME, count, of_request, travel},
};
use crate::faults::{Occasion, RequestEffect, Site, Verb};

/// Why the sender of a batch does not know that the sink has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SinkError {
    /// It has none of it, and says so with this status code.
    #[error("it answered {0}")]
    Refused(u16),
    /// It has all of it.
    #[error("its answer was lost")]
    LostAnswer,
}

/// Sends a batch of messages with these `names`. `receive` is called if and when it arrives.
///
/// The first fault that strikes one of the messages strikes the whole batch.
pub async fn send_to_sink(
    connection: &Connection,
    names: &[String],
    receive: impl FnOnce(),
) -> Result<(), SinkError> {
    let Caller::Controller(instance) = &connection.0 else {
        receive();
        return Ok(());
    };
    travel(instance, TRAVEL_TIME).await;
    count(instance, &"send to the sink", true);
    let effect = names.iter().find_map(|name| {
        instance.strike(&Site {
            occasion: Occasion::Request { can_conflict: false },
            controller: instance.name(),
            verb: Verb::Create,
            resource: None,
            subresource: "",
            name,
        })
    });
    let effect = effect.and_then(of_request);
    match effect {
        Some(RequestEffect::Error(code)) => return Err(SinkError::Refused(code)),
        Some(RequestEffect::Latency(delay)) => travel(instance, delay).await,
        Some(RequestEffect::SecondInstance(overlap)) => instance.overlap(overlap),
        _ => {}
    }
    if !matches!(effect, Some(RequestEffect::CrashBefore { .. })) {
        receive();
    }
    match effect {
        Some(RequestEffect::CrashBefore { down } | RequestEffect::CrashAfter { down }) => {
            instance.crash(down);
            pending().await
        }
        Some(RequestEffect::LostAnswer { .. }) => Err(SinkError::LostAnswer),
        _ => Ok(()),
    }
}
