//! The controller's requests about one test, each with its time limit.

use std::{collections::BTreeMap, fmt::Debug, time::Duration};

use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        batch::v1::Job,
        core::v1::{Namespace, Pod},
    },
    jiff::Timestamp,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{
        DeleteParams, DynamicObject, ListParams, ObjectMeta, Patch, PatchParams, PostParams,
        Preconditions,
    },
    core::Request,
};
use podsim_kube::pod;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::{
    FieldError, LoadTest, Object,
    backend::{RELEASED, STOPPED},
    secrets::Secrets,
};

/// Why a pass ended early.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("could not {step}: {source}")]
    Request { step: String, source: Box<kube::Error> },
    #[error("could not {0} within KUBE_CLIENT_TIMEOUT")]
    RequestTimedOut(String),
    #[error("the pass took longer than SYNC_HANDLER_TIMEOUT")]
    PassTimedOut,
    #[error("the status cannot be read: {0}")]
    Unreadable(FieldError),
    #[error("the server drops part of the status; apply this controller's definition of LoadTest")]
    Pruned,
}

impl Error {
    /// The server's answer, if it gave one.
    pub fn refusal(&self) -> Option<&kube::core::Status> {
        match self {
            Self::Request { source, .. } => match &**source {
                kube::Error::Api(status) => Some(status),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn code(&self) -> Option<u16> {
        self.refusal().map(|status| status.code)
    }
}

pub(super) struct Requests<'a> {
    pub client: &'a Client,
    pub timeout: Duration,
    /// That of the test, and of its namespace.
    pub name: &'a str,
    /// Those of the test, once it has been read.
    pub secrets: Secrets,
}

impl Requests<'_> {
    async fn send<T>(
        &self,
        step: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Error> {
        let answer = tokio::time::timeout(self.timeout, request).await;
        let answer = answer.map_err(|_| Error::RequestTimedOut(step.to_owned()))?;
        answer.map_err(|mut error| {
            // A refusal may quote what was sent, and goes into the log.
            if let kube::Error::Api(status) = &mut error {
                (status.message, status.details) = (self.secrets.conceal(&status.message), None);
            }
            Error::Request { step: step.to_owned(), source: Box::new(error) }
        })
    }

    fn tests(&self) -> Api<DynamicObject> {
        LoadTest::raw_api(self.client.clone())
    }

    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), self.name)
    }

    pub async fn test(&self) -> Result<Option<DynamicObject>, Error> {
        self.send("read the test", self.tests().get_opt(self.name)).await
    }

    /// It fails if the test has changed since it was read.
    pub async fn write_status(&self, test: &DynamicObject) -> Result<DynamicObject, Error> {
        let (tests, params) = (self.tests(), PostParams::default());
        self.send("write the status", tests.replace_status(self.name, &params, test)).await
    }

    pub async fn delete_test(&self, test: &DynamicObject) -> Result<(), Error> {
        let (tests, params) = (self.tests(), this_one(test));
        self.send("delete the test", tests.delete(self.name, &params)).await.map(drop)
    }

    pub async fn namespace(&self) -> Result<Option<Namespace>, Error> {
        self.send("read the namespace", Api::all(self.client.clone()).get_opt(self.name)).await
    }

    pub async fn create_namespace(&self, metadata: ObjectMeta) -> Result<Namespace, Error> {
        let (api, namespace) =
            (Api::all(self.client.clone()), Namespace { metadata, ..Default::default() });
        self.send("create the namespace", api.create(&PostParams::default(), &namespace)).await
    }

    pub async fn list<K>(&self) -> Result<BTreeMap<String, K>, Error>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
        K: Clone + Debug + DeserializeOwned,
    {
        let step = format!("list the {}", K::plural(&()));
        let list = self.send(&step, self.api::<K>().list(&ListParams::default())).await?;
        Ok(list.into_iter().map(|object| (object.name_any(), object)).collect())
    }

    /// The metadata of all that is of the kind of `example`.
    pub async fn list_like(&self, example: &Object) -> Result<Vec<ObjectMeta>, Error> {
        let resource = example.resource();
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), self.name, &resource);
        let step = format!("list the {}", resource.plural);
        let list = self.send(&step, api.list_metadata(&ListParams::default())).await?;
        Ok(list.into_iter().map(|object| object.metadata).collect())
    }

    /// If it exists already, the next pass sees whose it is.
    pub async fn create(&self, object: &Object) -> Result<(), Error> {
        let create = async {
            let path = DynamicObject::url_path(&object.resource(), Some(self.name));
            let body = serde_json::to_vec(object).map_err(kube::Error::SerdeError)?;
            let request = Request::new(path).create(&PostParams::default(), body);
            match self
                .client
                .request::<IgnoredAny>(request.map_err(kube::Error::BuildRequest)?)
                .await
            {
                Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
                answer => answer.map(drop),
            }
        };
        self.send(&format!("create {object}"), create).await
    }

    /// It fails if the Job has changed since it was read, as it has if it was stopped.
    pub async fn release(&self, job: &Job, now: Timestamp) -> Result<(), Error> {
        let annotations = json!({RELEASED: format!("{now:.0}")});
        let metadata =
            json!({"resourceVersion": job.resource_version(), "annotations": annotations});
        self.patch("start", job, json!({"metadata": metadata, "spec": {"suspend": false}})).await
    }

    pub async fn stop_job(&self, job: &Job, now: Timestamp) -> Result<(), Error> {
        let metadata = json!({"uid": job.uid(), "annotations": {STOPPED: format!("{now:.0}")}});
        self.patch("stop", job, json!({"metadata": metadata, "spec": {"suspend": true}})).await
    }

    /// A deadline ends its containers and, unlike a deletion, keeps their logs.
    pub async fn stop_pod(&self, worker: &Pod) -> Result<(), Error> {
        if pod::node_name(worker).is_some() {
            let patch =
                json!({"metadata": {"uid": worker.uid()}, "spec": {"activeDeadlineSeconds": 1}});
            return self.patch("stop", worker, patch).await;
        }
        let (name, params) = (worker.name_any(), this_one(worker));
        let step = format!("delete Pod {name}");
        self.send(&step, self.api::<Pod>().delete(&name, &params)).await.map(drop)
    }

    async fn patch<K>(&self, verb: &str, object: &K, patch: Value) -> Result<(), Error>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
        K: Clone + Debug + DeserializeOwned,
    {
        let (api, name, patch) = (self.api::<K>(), object.name_any(), Patch::Merge(patch));
        let step = format!("{verb} {} {name}", K::kind(&()));
        self.send(&step, api.patch(&name, &PatchParams::default(), &patch)).await.map(drop)
    }
}

/// Spares a later object of the same name.
pub(crate) fn this_one(object: &impl Resource) -> DeleteParams {
    let preconditions = Preconditions { uid: object.uid(), resource_version: None };
    DeleteParams::background().preconditions(preconditions)
}
