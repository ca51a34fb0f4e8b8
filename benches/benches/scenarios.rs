//! Replays the project's scenarios, a folder at a time, on one core.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use podsim_scenario::{Options, Scenario, simulate};

fn replay(criterion: &mut Criterion) {
    let registry = podsim::registry();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("scenarios");
    let found = podsim_scenario::find(&[&root], &registry);
    assert!(found.mistakes.is_empty(), "{}", found.mistakes[0].1);
    let mut folders: BTreeMap<String, Vec<Arc<Scenario>>> = BTreeMap::new();
    for loaded in found.scenarios {
        let folder = loaded.path.strip_prefix(&root).ok().and_then(Path::parent).unwrap_or(&root);
        folders.entry(folder.display().to_string()).or_default().push(Arc::new(loaded.scenario));
    }

    let mut group = criterion.benchmark_group("replay");
    group.sample_size(20);
    for (folder, scenarios) in folders {
        group.throughput(Throughput::Elements(scenarios.len() as u64));
        group.bench_function(folder, |bencher| {
            bencher.iter(|| {
                for scenario in &scenarios {
                    assert_eq!(simulate(scenario, &registry, Options::default()).failure, None);
                }
            });
        });
    }
    group.finish();
}

criterion_group!(benches, replay);
criterion_main!(benches);
