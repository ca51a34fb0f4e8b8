//! A borrower can write the lists that are meant for the pool to keep.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use podsim::Sim;
use podsim_recycle::PoolController;

const STEPS: &str = r#"
- apply:
    apiVersion: sandbox.opensandbox.io/v1alpha1
    kind: Pool
    metadata: {name: pool}
    spec:
      capacitySpec: {bufferMin: 0, bufferMax: 1, poolMin: 1, poolMax: 1}
      recycleStrategy: {type: Restart}
      template: {spec: {containers: [{name: main, image: "shell:1"}]}}
- apply: {apiVersion: sandbox.opensandbox.io/v1alpha1, kind: BatchSandbox, metadata: {name: a}, spec: {poolRef: pool, replicas: 1}}
- expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: lent, for: 5s}
- annotate: {object: bsbx/a, set: {sandbox.opensandbox.io/alloc-released: '{"pods":["${lent}"]}'}}
- expect: {object: pod/$lent, restarts: 1}
"#;

/// Or the borrower could strike it off the list again, and have a pod that is being restarted.
#[test]
fn a_pod_that_its_borrower_lists_as_released_is_taken_back_before_its_restart() {
    Sim::new().run(async |cluster| {
        cluster.apply_yaml(podsim_recycle::CRDS).await?;
        cluster.controller("recycle", |client| PoolController::new(client).run());
        cluster.never("a pod is restarted while it is lent", |state| {
            state.list::<Pod>().iter().any(|pod| {
                let claim = pod.annotations().get("recycle.podsim/claim");
                claim.is_some_and(|claim| claim.contains(r#""Lent""#))
                    && pod.annotations().contains_key("sandbox.opensandbox.io/restart-record")
            })
        });
        cluster.steps(STEPS).await
    });
}
