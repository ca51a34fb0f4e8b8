// Included once beside each form of `reconcile`.

async fn run(client: Client) {
    let retry = |_, _: &_, _| Action::requeue(Duration::from_secs(5));
    Controller::new(Api::default_namespaced(client.clone()), watcher::Config::default())
        .shutdown_on_signal()
        .run(reconcile, retry, Arc::new(client))
        .for_each(async |_| {})
        .await;
}

async fn one_backup(cluster: Cluster) -> podsim::Result {
    cluster.apply(&Backup::crd()).await?;
    cluster.controller("backup", run);
    cluster.always("there is at most one job", |state| state.list::<Job>().len() <= 1);
    cluster.apply(&Backup::new("nightly", BackupSpec { image: "backup:1".into() })).await?;
    cluster.until("a job has succeeded", |state| state.list().iter().any(has_succeeded)).await
}
