//! A strategy of one's own, under two instances of the controller.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, ResourceExt};
use podsim::Sim;
use podsim_kube::Clock;
use podsim_recycle::{CRDS, Error, Handler, PoolController, Request, Status};

const POOL: &str = "
apiVersion: sandbox.opensandbox.io/v1alpha1
kind: Pool
metadata: {name: desks}
spec:
  capacitySpec: {bufferMin: 0, bufferMax: 1, poolMin: 1, poolMax: 1}
  recycleStrategy: {type: Wipe}
  template: {spec: {containers: [{name: desk, image: 'desk:1'}]}}
";

const RETURN: &str = "
- apply: {apiVersion: sandbox.opensandbox.io/v1alpha1, kind: BatchSandbox, metadata: {name: early}, spec: {poolRef: desks, replicas: 1}}
- expect: {kind: pod, selector: recycle.podsim/sandbox=early, count: 1}
- apply: {apiVersion: sandbox.opensandbox.io/v1alpha1, kind: BatchSandbox, metadata: {name: late}, spec: {poolRef: desks, replicas: 1}}
- delete: batchsandbox/early
- wait: 1s
";

/// Its wipe is on its way for `delay`, and then notes who has the pod.
struct Wipe {
    client: Client,
    delay: Duration,
    hit: Arc<Mutex<Vec<String>>>,
}

impl Handler for Wipe {
    async fn try_recycle(&self, request: Request<'_>) -> Result<Status, Error> {
        if let Some(pod) = request.pod {
            tokio::time::sleep(self.delay).await;
            let pods = Api::<Pod>::default_namespaced(self.client.clone());
            let pod = pods.get(&pod.name_any()).await?;
            self.hit.lock().unwrap().extend(pod.labels().get("recycle.podsim/sandbox").cloned());
        }
        Ok(Status::succeeded("wiped"))
    }
}

#[test]
fn a_slow_wipe_by_the_old_instance_does_not_reach_the_next_borrower() {
    Sim::new().run(async |cluster| {
        let clock = Clock::starting_at(podsim_sim::EPOCH);
        cluster.apply_yaml(CRDS).await?;
        cluster.apply_yaml(POOL).await?;
        let hit = Arc::<Mutex<Vec<String>>>::default();
        let start = |name: &str, delay| {
            let (hit, clock) = (Arc::clone(&hit), clock.clone());
            cluster.controller(name, move |client| {
                let wipe = Wipe { client: client.clone(), delay, hit: Arc::clone(&hit) };
                let clock = clock.clone();
                PoolController::new(client).clock(move || clock.now()).strategy("Wipe", wipe).run()
            });
        };
        start("old", Duration::from_secs(50));
        cluster.steps(RETURN).await?;
        start("new", Duration::ZERO);
        let lent =
            "{kind: pod, selector: recycle.podsim/sandbox=late, count: 1, within: 3m, for: 2m}";
        cluster.steps(&format!("- expect: {lent}")).await?;
        let hit = hit.lock().unwrap();
        assert!(!hit.is_empty() && hit.iter().all(|sandbox| sandbox == "early"), "{hit:?}");
        Ok(())
    });
}
