//! What a pass over a pool costs, by the number of its pods. The time for each pod should not grow.
#![allow(clippy::unwrap_used)]

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use k8s_openapi::jiff::Timestamp;
use podsim_recycle::Rehearsal;
use serde_json::{Value, from_value, json};

/// Of every ten pods five are lent, one of them given back, and a sandbox wants one more.
fn busy_pool(size: usize) -> Rehearsal {
    let pool = json!({
        "metadata": {"name": "pool", "uid": "pool"},
        "spec": {
            "capacitySpec": {"bufferMin": size / 2, "bufferMax": size, "poolMin": 0, "poolMax": 2 * size},
            "template": {"spec": {"containers": [{"name": "main", "image": "shell:2"}]}},
        },
    });
    let pods: Vec<_> = (0..size).map(|index| from_value(pod(index)).unwrap()).collect();
    let sandboxes: Vec<_> = (0..size / 10).map(|it| from_value(sandbox(it)).unwrap()).collect();
    Rehearsal::new(from_value(pool).unwrap(), &pods, &sandboxes)
}

fn pod(index: usize) -> Value {
    let sandbox = format!("sandbox-{}", index / 10);
    let claim = json!({"stage": "Lent", "sandbox": sandbox, "uid": sandbox, "lease": "1"});
    let claim = if index % 10 < 5 { claim.to_string() } else { String::new() };
    json!({
        "metadata": {
            "name": format!("pod-{index}"),
            "labels": {"sandbox.opensandbox.io/pool-name": "pool"},
            "annotations": {"recycle.podsim/claim": claim},
            "ownerReferences": [{"kind": "Pool", "name": "pool", "uid": "pool"}],
        },
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn sandbox(index: usize) -> Value {
    let name = format!("sandbox-{index}");
    let first = |count: usize| {
        let pods: Vec<_> = (0..count).map(|place| format!("pod-{}", index * 10 + place)).collect();
        json!({"pods": pods}).to_string()
    };
    let annotations = json!({
        "recycle.podsim/pool": "pool",
        "sandbox.opensandbox.io/alloc-status": first(5),
        "sandbox.opensandbox.io/alloc-release": first(1),
    });
    json!({
        "metadata": {"name": name, "uid": name, "annotations": annotations},
        "spec": {"poolRef": "pool", "replicas": 6},
    })
}

fn pass(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("recycle/pass");
    for size in [100, 1_000, 10_000] {
        let pool = busy_pool(size);
        assert!(
            pool.pass(Timestamp::UNIX_EPOCH) >= size / 5,
            "each sandbox gets and returns a pod"
        );
        group.throughput(Throughput::Elements(size as u64));
        group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
            bencher.iter(|| pool.pass(Timestamp::UNIX_EPOCH));
        });
    }
    group.finish();
}

criterion_group!(benches, pass);
criterion_main!(benches);
