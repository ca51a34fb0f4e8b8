//! Establishes CustomResourceDefinitions, which a real API server does in loops of its own.

use podsim_apiserver::ResourceId;

use crate::frame::{Client, Component, Context, Observed, Queue, Reaction, Worked};

pub(crate) struct Definitions {
    names: Queue<String>,
}

impl Definitions {
    pub fn new(cx: &Context) -> Self {
        cx.server.defer_establishing();
        Self { names: Queue::default() }
    }
}

impl Component for Definitions {
    type Task = String;
    const MANAGER: &str = "kube-apiserver";
    const SOURCE: &str = "establishing-controller";
    const REACTION: Reaction = 15..=35;

    fn observe(&mut self, change: &Observed, cx: &Context) {
        if change.is(&ResourceId::CUSTOM_RESOURCE_DEFINITIONS) && *change.writer != *Self::MANAGER {
            self.names.add(change.object.meta.name.clone(), cx.now);
        }
    }

    fn queue(&mut self) -> &mut Queue<String> {
        &mut self.names
    }

    async fn work(&mut self, name: &String, cx: &Client) -> Worked {
        cx.server.establish(name).await
    }
}
