//! The watcher's requests. Every write holds only if its object is still as it was seen.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Event as KubeEvent, Pod};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, Preconditions},
};
use serde_json::{Value, json};

use super::{
    journal::{JOURNAL, Journal, SELECTOR},
    plan::{Action, Write},
};
use crate::{facts::text, settings::Config};

const TIMEOUT: Duration = Duration::from_mins(1);

/// A journal in the outbox.
#[derive(Clone)]
pub(super) struct Record {
    metadata: ObjectMeta,
    pub journal: Journal,
}

pub(super) enum Job {
    /// For a pod that exists.
    Act(Identity, Action),
    /// For a pod that has left the watch: makes sure that it is gone, and files what is left to send.
    Bury(Identity, Option<Journal>),
    /// Reads the record of the pod with this uid.
    Recover(String),
    Update(Record),
    /// Deletes a record of which nothing is left to send.
    Discard(Record),
}

/// The version of a pod that a decision was about.
pub(super) struct Identity(ObjectMeta);

impl Identity {
    pub fn of(pod: &Pod) -> Self {
        let ObjectMeta { namespace, name, uid, resource_version, finalizers, .. } = &pod.metadata;
        Self(ObjectMeta {
            namespace: namespace.clone(),
            name: name.clone(),
            uid: uid.clone(),
            resource_version: resource_version.clone(),
            finalizers: finalizers.clone(),
            ..ObjectMeta::default()
        })
    }
}

/// What a job has brought to light.
pub(super) enum News {
    Pod(Box<Pod>),
    /// The watch is yet to tell how it went.
    PodIsGone,
    Events(Vec<KubeEvent>),
    /// The outbox has the journal of a pod that still exists.
    Filed,
    /// The pod is gone, and this is left to send.
    Record(Box<Record>),
    /// The outbox has to be read again.
    RecordChanged,
    /// Nothing is left to send of a pod that is gone, or is no longer selected.
    Finished,
}

/// A step that may or may not have taken effect.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("cannot read the pod or its events: {0}")]
    Read(kube::Error),
    #[error("cannot write the pod's journal: {0}")]
    Write(kube::Error),
    #[error("cannot delete the pod: {0}")]
    Delete(kube::Error),
    #[error("cannot use the outbox: {0}")]
    Outbox(kube::Error),
    #[error("the ConfigMap {0} of the outbox is malformed; delete it")]
    Malformed(String),
    #[error("the pod is not gone yet")]
    NotGone,
    #[error("the API server did not answer")]
    Timeout,
}

type Result<T = News> = std::result::Result<T, Error>;

pub(super) fn has_code(error: &kube::Error, codes: &[u16]) -> bool {
    matches!(error, kube::Error::Api(status) if codes.contains(&status.code))
}

/// Whether the object had only changed or gone since it was seen.
fn is_race(error: &kube::Error) -> bool {
    has_code(error, &[404, 409])
}

pub(super) struct Requests {
    pub client: Client,
    pub config: Config,
    pub outbox: Api<ConfigMap>,
}

impl Requests {
    pub fn new(client: Client, config: Config) -> Self {
        let namespace = config.outbox_namespace.as_deref().unwrap_or(client.default_namespace());
        Self { outbox: Api::namespaced(client.clone(), namespace), client, config }
    }

    /// Its value is the namespace of the record's pod.
    pub fn outbox_label(&self) -> String {
        self.config.key("outbox")
    }

    /// The uid of the pod that a ConfigMap of the outbox is about.
    pub fn subject_of<'a>(&self, record: &'a ConfigMap) -> Option<&'a str> {
        text(&record.metadata.name).strip_prefix(&self.config.prefix)?.strip_prefix('.')
    }

    fn record_name(&self, uid: &str) -> String {
        format!("{}.{uid}", self.config.prefix)
    }

    pub async fn perform(&self, job: Job) -> Result {
        let work = async {
            match job {
                Job::Act(pod, Action::Write(write)) => self.write(&pod.0, write).await,
                Job::Act(pod, Action::Delete { force }) => self.delete(&pod.0, force).await,
                Job::Act(pod, Action::ReadEvents) => self.events(&pod.0).await,
                Job::Act(pod, Action::File(journal)) => {
                    self.file(&pod.0, &journal).await.map(|_| News::Filed)
                }
                Job::Bury(pod, journal) => self.bury(&pod.0, journal).await,
                Job::Recover(uid) => self.recover(&uid).await,
                Job::Update(record) => self.update(record).await,
                Job::Discard(record) => self.discard(&record.metadata).await,
            }
        };
        tokio::time::timeout(TIMEOUT, work).await.unwrap_or(Err(Error::Timeout))
    }

    fn pods(&self, pod: &ObjectMeta) -> Api<Pod> {
        Api::namespaced(self.client.clone(), text(&pod.namespace))
    }

    /// This very pod, and not a later one of its name.
    async fn find(&self, pod: &ObjectMeta) -> Result<Option<Pod>> {
        let found = self.pods(pod).get_opt(text(&pod.name)).await.map_err(Error::Read)?;
        Ok(found.filter(|found| found.metadata.uid == pod.uid))
    }

    async fn look_again(&self, pod: &ObjectMeta) -> Result {
        Ok(self.find(pod).await?.map_or(News::PodIsGone, |pod| News::Pod(Box::new(pod))))
    }

    async fn write(&self, pod: &ObjectMeta, write: Write) -> Result {
        let Write { journal, delivered, has_finalizer } = write;
        let written = (!journal.is_implied()).then(|| journal.to_json());
        let mut annotations = json!({self.config.key(JOURNAL): written});
        for event in delivered {
            annotations[self.config.key(event.slot())] = json!(event.run);
        }
        match self.patch(pod, annotations, has_finalizer).await {
            Ok(pod) => Ok(News::Pod(Box::new(pod))),
            Err(error) if is_race(&error) => self.look_again(pod).await,
            Err(error) => Err(Error::Write(error)),
        }
    }

    /// A version belongs to one pod, so it also stands for the uid.
    async fn patch(
        &self,
        pod: &ObjectMeta,
        mut annotations: Value,
        hold: bool,
    ) -> kube::Result<Pod> {
        annotations[self.config.key(SELECTOR)] = json!(hold.then(|| self.config.selector()));
        let mut metadata =
            json!({"resourceVersion": pod.resource_version, "annotations": annotations});
        let (ours, all) = (self.config.finalizer(), pod.finalizers.as_deref().unwrap_or_default());
        if all.contains(&ours) != hold {
            let others = all.iter().filter(|finalizer| **finalizer != ours);
            metadata["finalizers"] = others.chain(hold.then_some(&ours)).cloned().collect();
        }
        let patch = Patch::Merge(json!({"metadata": metadata}));
        self.pods(pod).patch(text(&pod.name), &Default::default(), &patch).await
    }

    async fn delete(&self, pod: &ObjectMeta, force: bool) -> Result {
        let params = DeleteParams { grace_period_seconds: force.then_some(0), ..as_seen(pod) };
        match self.pods(pod).delete(text(&pod.name), &params).await {
            Ok(answer) => Ok(answer.left().map_or(News::PodIsGone, |it| News::Pod(Box::new(it)))),
            Err(error) if is_race(&error) => self.look_again(pod).await,
            Err(error) => Err(Error::Delete(error)),
        }
    }

    async fn events(&self, pod: &ObjectMeta) -> Result {
        let events = Api::<KubeEvent>::namespaced(self.client.clone(), text(&pod.namespace));
        let params =
            ListParams::default().fields(&format!("involvedObject.uid={}", text(&pod.uid)));
        match events.list(&params).await {
            Ok(list) => Ok(News::Events(list.items)),
            Err(error) if has_code(&error, &[403]) => Ok(News::Events(Vec::new())),
            Err(error) => Err(Error::Read(error)),
        }
    }

    async fn bury(&self, pod: &ObjectMeta, journal: Option<Journal>) -> Result {
        match (self.find(pod).await?, journal) {
            // A pod also leaves the watch by losing its label. It is let go, with no outcome.
            (Some(unselected), _) => {
                if unselected.finalizers().contains(&self.config.finalizer()) {
                    self.patch(&unselected.metadata, json!({}), false)
                        .await
                        .map_err(Error::Write)?;
                }
                Ok(News::Finished)
            }
            (None, Some(journal)) => self.file(pod, &journal).await,
            (None, None) => Ok(News::Finished),
        }
    }

    /// The first record of a pod stands.
    async fn file(&self, pod: &ObjectMeta, journal: &Journal) -> Result {
        let name = self.record_name(&journal.uid);
        let label = (self.outbox_label(), text(&pod.namespace).to_owned());
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            labels: Some(BTreeMap::from([label])),
            annotations: Some(BTreeMap::from([(self.config.key("pod"), text(&pod.name).into())])),
            ..ObjectMeta::default()
        };
        let filed = match self.outbox.create(&Default::default(), &stored(metadata, journal)).await
        {
            Err(error) if has_code(&error, &[409]) => self.outbox.get(&name).await,
            created => created,
        };
        read(filed.map_err(Error::Outbox)?)
    }

    async fn recover(&self, uid: &str) -> Result {
        let found = self.outbox.get_opt(&self.record_name(uid)).await.map_err(Error::Outbox)?;
        let Some(record) = found else { return Ok(News::Finished) };
        let pod = ObjectMeta {
            namespace: record.labels().get(&self.outbox_label()).cloned(),
            name: record.annotations().get(&self.config.key("pod")).cloned(),
            uid: Some(uid.to_owned()),
            ..ObjectMeta::default()
        };
        // Whoever edits a record must not choose a URL.
        if !podsim_kube::names::dns_subdomain(text(&pod.name)).is_empty() {
            return Err(Error::Malformed(record.name_any()));
        }
        match self.find(&pod).await? {
            Some(_) => Err(Error::NotGone),
            None => read(record),
        }
    }

    async fn update(&self, Record { metadata, journal }: Record) -> Result {
        let name = text(&metadata.name).to_owned();
        let record = stored(metadata, &journal);
        let written = self.outbox.replace(&name, &Default::default(), &record).await;
        written.map_or_else(changed_or_failed, read)
    }

    async fn discard(&self, record: &ObjectMeta) -> Result {
        let deleted = self.outbox.delete(text(&record.name), &as_seen(record)).await;
        deleted.map_or_else(changed_or_failed, |_| Ok(News::Finished))
    }
}

fn changed_or_failed(error: kube::Error) -> Result {
    if is_race(&error) { Ok(News::RecordChanged) } else { Err(Error::Outbox(error)) }
}

fn as_seen(seen: &ObjectMeta) -> DeleteParams {
    let (uid, resource_version) = (seen.uid.clone(), seen.resource_version.clone());
    DeleteParams::default().preconditions(Preconditions { uid, resource_version })
}

fn stored(metadata: ObjectMeta, journal: &Journal) -> ConfigMap {
    let data = BTreeMap::from([(JOURNAL.to_owned(), journal.to_json())]);
    ConfigMap { metadata, data: Some(data), ..ConfigMap::default() }
}

fn read(ConfigMap { metadata, data, .. }: ConfigMap) -> Result {
    match data.and_then(|data| serde_json::from_str(data.get(JOURNAL)?).ok()) {
        Some(journal) => Ok(News::Record(Box::new(Record { metadata, journal }))),
        None => Err(Error::Malformed(text(&metadata.name).to_owned())),
    }
}
