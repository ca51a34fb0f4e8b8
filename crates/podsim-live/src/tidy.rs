//! Makes a scenario's namespace, and removes all that a run has made.

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Pod, ServiceAccount};
use kube::api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use podsim_apiserver::ResourceId;
use podsim_scenario::Kind;
use serde_json::json;

use crate::Error;
use crate::cluster::poll;
use crate::feed::api_resource;
use crate::proxy::RUN_LABEL;

pub async fn create_namespace(client: &Client, name: &str, run: &str) -> Result<(), Error> {
    let mut namespace = Namespace::default();
    namespace.metadata.name = Some(name.to_owned());
    namespace.labels_mut().insert(RUN_LABEL.to_owned(), run.to_owned());
    let created = Api::all(client.clone()).create(&PostParams::default(), &namespace).await;
    created.map(drop).map_err(Error::api(format!("create the namespace {name}")))
}

/// Waits until a new namespace has what every pod needs.
pub async fn await_account(client: &Client, namespace: &str) -> Result<(), Error> {
    let accounts = &Api::<ServiceAccount>::namespaced(client.clone(), namespace);
    let maps = &Api::<ConfigMap>::namespaced(client.clone(), namespace);
    poll(&format!("the namespace {namespace} has its service account"), || async move {
        Ok(accounts.get_opt("default").await?.is_some()
            && maps.get_opt("kube-root-ca.crt").await?.is_some())
    })
    .await
}

/// Deletes a namespace, and waits until it is gone. `kinds` are those that the scenario has used.
pub async fn remove_namespace(client: &Client, name: &str, kinds: &[&Kind]) -> Result<(), Error> {
    let namespaces = &Api::<Namespace>::all(client.clone());
    let pods = Api::<Pod>::namespaced(client.clone(), name);
    let hurry = DeleteParams::default().grace_period(1);
    let deleted = async {
        unless_gone(namespaces.delete(name, &DeleteParams::default()).await)?;
        unless_gone(pods.delete_collection(&hurry, &ListParams::default()).await)
    };
    deleted.await.map_err(Error::api(format!("delete the namespace {name}")))?;
    poll(&format!("the namespace {name} is gone"), || async move {
        for kind in kinds.iter().filter(|kind| kind.namespaced && kind.id != ResourceId::EVENTS) {
            let api = Api::namespaced_with(client.clone(), name, &api_resource(kind));
            release(&api, &ListParams::default()).await?;
        }
        // The namespace controller takes seconds over each round.
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        Ok(namespaces.get_opt(name).await?.is_none())
    })
    .await
}

/// Deletes what the run has made outside its namespaces, and waits until that is gone.
pub async fn remove_labelled(client: &Client, run: &str, kinds: &[&Kind]) -> Result<(), Error> {
    let labelled = &ListParams::default().labels(&format!("{RUN_LABEL}={run}"));
    let others = [ResourceId::NODES, ResourceId::NAMESPACES];
    // Definitions last, while the objects of their kinds can still be reached.
    let mut kinds: Vec<_> =
        kinds.iter().filter(|it| !it.namespaced && !others.contains(&it.id)).collect();
    kinds.sort_by_key(|kind| kind.id == ResourceId::CUSTOM_RESOURCE_DEFINITIONS);
    for kind in kinds {
        let api = &Api::all_with(client.clone(), &api_resource(kind));
        let deleted = api.delete_collection(&DeleteParams::default(), labelled).await;
        unless_gone(deleted).map_err(Error::api(format!("delete the run's {}", kind.id)))?;
        poll(&format!("the run's {} are gone", kind.id), || release(api, labelled)).await?;
    }
    Ok(())
}

/// Removes the finalizers whose controllers have ended with the scenario. Says whether no object is left.
async fn release(api: &Api<DynamicObject>, which: &ListParams) -> kube::Result<bool> {
    let objects =
        unless_gone(api.list_metadata(which).await)?.map(|list| list.items).unwrap_or_default();
    for object in &objects {
        // Kubernetes's own guard volumes and load balancers, and will go by themselves.
        let is_built_in = |finalizer: &&String| {
            let domain = finalizer.split_once('/').map(|(domain, _)| domain);
            domain.is_some_and(|domain| {
                domain.ends_with("kubernetes.io") || domain.ends_with("k8s.io")
            })
        };
        let kept: Vec<_> = object.finalizers().iter().filter(is_built_in).collect();
        if kept.len() < object.finalizers().len() {
            let patch = Patch::Merge(json!({"metadata": {"finalizers": kept}}));
            match api.patch(&object.name_any(), &PatchParams::default(), &patch).await {
                // It has changed since the list. The next round sees how.
                Err(kube::Error::Api(status)) if [404, 409, 422].contains(&status.code) => {}
                result => result.map(drop)?,
            }
        }
    }
    Ok(objects.is_empty())
}

fn unless_gone<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        // A namespace that is already terminating answers 409.
        Err(kube::Error::Api(status)) if [404, 409].contains(&status.code) => Ok(None),
        result => result.map(Some),
    }
}
