//! What a whole pass over a busy pool costs the controller, by the number of its pods: listing and
//! decoding, deciding, reading afresh, and every write. The time for each pod should not grow.
//!
//! The server gives answers that were made beforehand, so that only the controller is measured.
#![allow(clippy::unwrap_used)]

use std::{
    collections::BTreeMap,
    convert::Infallible,
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use criterion::{
    BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
};
use http::{Method, Request, Response};
use kube::{Client, client::Body};
use podsim_recycle::PoolController;
use serde_json::{Value, json};

/// An answer for each object and each list, by the last word of its path.
type Answers = BTreeMap<String, Bytes>;

/// Of every ten pods five are lent, one of them given back, and a sandbox wants one more. The others
/// are outdated, and the pool may replace one in a hundred at a time.
fn busy_pool(size: usize) -> Answers {
    let pool = json!({
        "metadata": {"name": "pool", "namespace": "default", "uid": "pool"},
        "spec": {
            "capacitySpec": {"bufferMin": 0, "bufferMax": size, "poolMin": 0, "poolMax": 2 * size},
            "updateStrategy": {"maxUnavailable": "1%"},
            "recycleStrategy": {"type": "Noop"},
            "template": {"spec": {"containers": [{"name": "main", "image": "shell:2"}]}},
        },
    });
    let mut answers = Answers::new();
    for (plural, items) in [
        ("pools", vec![pool]),
        ("pods", (0..size).map(pod).collect()),
        ("batchsandboxes", (0..size / 10).map(sandbox).collect()),
    ] {
        let name = |item: &Value| item["metadata"]["name"].as_str().unwrap().to_owned();
        answers.extend(items.iter().map(|item| (name(item), item.to_string().into())));
        let list = json!({"metadata": {"resourceVersion": "1"}, "items": items});
        answers.insert(plural.to_owned(), list.to_string().into());
    }
    answers
}

fn pod(index: usize) -> Value {
    let sandbox = format!("sandbox-{}", index / 10);
    let claim = json!({"stage": "Lent", "sandbox": sandbox, "uid": sandbox, "lease": "1"});
    let claim = if index % 10 < 5 { claim.to_string() } else { String::new() };
    json!({
        "metadata": {
            "name": format!("pod-{index}"),
            "namespace": "default",
            "labels": {"sandbox.opensandbox.io/pool-name": "pool"},
            "annotations": {"recycle.podsim/claim": claim},
            "ownerReferences": [{"kind": "Pool", "name": "pool", "uid": "pool"}],
        },
        "spec": {"nodeName": "node", "containers": [{"name": "main", "image": "shell:1"}]},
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
        "metadata": {"name": name, "namespace": "default", "uid": name, "annotations": annotations},
        "spec": {"poolRef": "pool", "replicas": 6},
    })
}

async fn answer(answers: &Answers, request: Request<Body>) -> Response<Body> {
    // The watches stay silent, so there is no second pass.
    if request.uri().query().is_some_and(|query| query.contains("watch=true")) {
        return pending().await;
    }
    if request.method() == Method::POST {
        return Response::new(request.into_body());
    }
    let word = request.uri().path().rsplit('/').next().unwrap();
    Response::new(answers[word].clone().into())
}

/// Starts a controller, runs it until it has nothing left to do, and returns how often it wrote.
fn one_pass(answers: &Arc<Answers>) -> usize {
    let (answers, writes) = (Arc::clone(answers), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&writes);
    let server = tower::service_fn(move |request: Request<Body>| {
        counter.fetch_add(usize::from(request.method() != Method::GET), Ordering::Relaxed);
        let answers = Arc::clone(&answers);
        async move { Ok::<_, Infallible>(answer(&answers, request).await) }
    });
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
        let controller = PoolController::new(Client::new(server, "default"));
        // The paused clock moves only once the pass is over.
        tokio::time::timeout(Duration::from_millis(1), controller.run()).await.unwrap_err();
    });
    writes.load(Ordering::Relaxed)
}

fn pass(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("recycle/pass");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    for size in [100, 1_000, 10_000] {
        let answers = Arc::new(busy_pool(size));
        // Two writes for each grant and each return, and three for each replacement.
        assert_eq!(one_pass(&answers), 4 * size / 10 + 3 * size / 100);
        group.throughput(Throughput::Elements(size as u64));
        group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
            bencher.iter(|| one_pass(&answers));
        });
    }
    group.finish();
}

criterion_group!(benches, pass);
criterion_main!(benches);
