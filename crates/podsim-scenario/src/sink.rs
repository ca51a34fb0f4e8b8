//! The service outside the cluster to which a controller sends messages.
//!
//! Each message reaches the runner as an object of a kind that no server has. So expectations,
//! invariants and timelines treat it as they do any other.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use podsim_apiserver::{Change, ChangeKind, Changes, Object, Resource, ResourceId};
use podsim_kube::Clock;
use podsim_sim::{Connection, Interference};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::Kind;

/// What the sink adds to a message: how often it came, and the labels of those that its stream
/// had brought before.
pub(crate) const OWN_FIELDS: [&str; 2] = ["deliveries", "after"];

pub(crate) fn kind() -> Kind {
    let plain = Resource::new(ResourceId::new("podsim", "sink"), "v1", "Sink");
    Arc::new(Resource { namespaced: false, is_custom: true, ..plain })
}

pub(crate) fn is_message(object: &Object) -> bool {
    (object.resource.group(), object.resource.plural()) == ("podsim", "sink")
}

/// What a controller sends.
#[derive(Clone, Debug)]
pub struct Message {
    /// What it is about. Messages of one stream have an order.
    pub stream: String,
    /// The stream's name for people. Faults and timelines know the message as `NAME/LABEL`.
    pub name: String,
    /// What sort of message it is.
    pub label: String,
    /// What a timeline says of it.
    pub summary: String,
    /// What expectations see of it: a JSON object.
    pub body: Value,
}

/// The sink of one run. It outlives the controllers' crashes.
#[derive(Clone)]
pub struct Sink {
    inbox: Arc<Mutex<Inbox>>,
    /// Where faults strike.
    way: Option<Connection>,
}

struct Inbox {
    clock: Clock,
    changes: mpsc::UnboundedSender<Change>,
    streams: BTreeMap<String, Vec<Received>>,
    /// How many different messages have had each name.
    namesakes: BTreeMap<String, u32>,
    revision: u64,
}

struct Received {
    message: Message,
    object: Arc<Object>,
}

impl Sink {
    /// A sink, and each of its deliveries as a change.
    pub fn new(clock: Clock) -> (Self, Changes) {
        let (changes, deliveries) = mpsc::unbounded_channel();
        let (streams, namesakes) = (BTreeMap::new(), BTreeMap::new());
        let inbox = Inbox { clock, changes, streams, namesakes, revision: 0 };
        (Self { inbox: Arc::new(Mutex::new(inbox)), way: None }, deliveries)
    }

    /// The same sink, behind the faults that strike the owner of `connection`.
    pub(crate) fn behind(&self, connection: &Connection) -> Self {
        Self { way: Some(connection.clone()), ..self.clone() }
    }

    /// Sends a batch, which arrives whole or not at all.
    pub async fn send(&self, messages: Vec<Message>) -> Result<(), Interference> {
        let names: Vec<_> = messages.iter().map(Message::full_name).collect();
        let receive = async { messages.into_iter().for_each(|it| self.inbox.lock().receive(it)) };
        let Some(connection) = &self.way else {
            receive.await;
            return Ok(());
        };
        connection.send_outbound(&names, receive).await
    }
}

impl Message {
    fn full_name(&self) -> String {
        format!("{}/{}", self.name, self.label)
    }
}

impl Inbox {
    /// Only an identical message is a repeat.
    fn receive(&mut self, message: Message) {
        self.revision += 1;
        let stream = self.streams.entry(message.stream.clone()).or_default();
        let at_rest = |value: &Value| Arc::new(Object::new(kind().id.clone(), value));
        let (object, previous) = match stream.iter_mut().find(|it| it.message.body == message.body)
        {
            Some(earlier) => {
                let mut value = earlier.object.value();
                value["deliveries"] = json!(value["deliveries"].as_u64().unwrap_or(1) + 1);
                let previous = std::mem::replace(&mut earlier.object, at_rest(&value));
                (Arc::clone(&earlier.object), Some(previous))
            }
            None => {
                let count = self.namesakes.entry(message.full_name()).or_default();
                *count += 1;
                let suffix = if *count > 1 { format!("~{count}") } else { String::new() };
                let mut value = json!({
                    "apiVersion": "podsim/v1",
                    "kind": "Sink",
                    "metadata": {
                        "name": message.full_name() + &suffix,
                        "uid": format!("message-{}", self.revision),
                        "resourceVersion": self.revision.to_string(),
                    },
                    "summary": message.summary,
                    "deliveries": 1,
                    "after": stream.iter().map(|it| &it.message.label).collect::<Vec<_>>(),
                });
                for (key, field) in message.body.as_object().into_iter().flatten() {
                    value[key] = field.clone();
                }
                let object = at_rest(&value);
                stream.push(Received { message, object: Arc::clone(&object) });
                (object, None)
            }
        };
        let kind = if previous.is_some() { ChangeKind::Modified } else { ChangeKind::Added };
        let change =
            Change { kind, previous, ..Change::existing(object, self.clock.now(), "sink".into()) };
        // The run may be over.
        let _ = self.changes.send(change);
    }
}
