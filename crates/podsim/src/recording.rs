//! A timeline in the making.

use std::sync::{Arc, Mutex, PoisonError};

use podsim_sim::{Mask, Secrets, World};

use crate::Timeline;

/// Takes in every write from when [`Cluster::record`](crate::Cluster::record) was called.
#[derive(Clone, Debug)]
pub struct Recording {
    world: World,
    timeline: Arc<Mutex<Timeline>>,
}

impl Recording {
    pub(crate) fn start(world: &World) -> Self {
        world.catch_up();
        let timeline =
            Arc::new(Mutex::new(Timeline::new(world.clock().epoch(), world.namespace())));
        let (recorded, secrets) = (Arc::clone(&timeline), Secrets::default());
        world.observe(move |change| {
            secrets.observe(change);
            let existed_before = change.writer.is_empty();
            if !existed_before {
                let change = secrets.masked(change, Mask::Numbered);
                recorded.lock().unwrap_or_else(PoisonError::into_inner).record(&change);
            }
        });
        Self { world: world.clone(), timeline }
    }

    /// What has happened so far.
    pub fn timeline(&self) -> Timeline {
        self.world.catch_up();
        self.timeline.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
