//! `podsim run` on a large cluster and on many seeds, beside a small one and a few.

use std::{fs, process::Command, time::Duration};

use serde_json::json;
use tempfile::NamedTempFile;

use crate::{
    Result, podsim_binary,
    process::{self, Usage},
    row::{
        Figure::{Mebibytes, Time},
        Row,
        Target::Costs,
    },
    scenario_file,
};

const REPLICAS: usize = 30;

/// A Deployment for each node, until all their pods are ready.
fn fill(nodes: usize) -> Result<Usage> {
    let deployment = |index| {
        let name = format!("app-{index}");
        let container =
            json!({"name": "main", "image": "app:1", "resources": {"requests": {"cpu": "50m"}}});
        json!({"apply": {
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
            "spec": {
                "replicas": REPLICAS,
                "selector": {"matchLabels": {"app": name}},
                "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
            },
        }})
    };
    let ready = json!({"status": {"readyReplicas": REPLICAS}});
    let all_ready = json!({"expect": {"kind": "deployment", "count": nodes, "match": ready}});
    let steps: Vec<_> = (0..nodes).map(deployment).chain([all_ready]).collect();
    let scenario =
        json!({"version": 1, "nodes": [{"name": "node", "count": nodes}], "steps": steps});
    let file = NamedTempFile::with_suffix(".yaml")?;
    fs::write(&file, scenario.to_string())?;
    process::run(Command::new(podsim_binary()?).arg("run").arg(file.path()))
}

pub fn pods() -> Result {
    let (tenth, whole) = (fill(500)?, fill(5_000)?);
    let seconds = |limit| ("the limit", Time(Duration::from_secs(limit)));
    let work = "5,000 nodes and 150,000 pods until all are ready";
    Ok(vec![
        Row::new("500 nodes and 15,000 pods", Time(tenth.time), seconds(10), Costs(1.0)),
        Row::new(work, Time(whole.time), seconds(90), Costs(1.0)),
        Row::new("the same", Time(whole.time), ("a tenth of it", Time(tenth.time)), Costs(12.0)),
        Row::new(
            "its peak memory",
            Mebibytes(whole.peak_mebibytes),
            ("the limit", Mebibytes(3072.0)),
            Costs(1.0),
        ),
    ])
}

pub fn seeds() -> Result {
    let peak = |seeds: &str| -> Result<_> {
        let mut run = Command::new(podsim_binary()?);
        run.arg("run").arg(scenario_file("one-job.yaml")).args(["--seeds", seeds]);
        Ok(Mebibytes(process::run(&mut run)?.peak_mebibytes))
    };
    let (few, many) = (peak("1000")?, peak("100000")?);
    // A hundred times the seeds also meet a larger largest run.
    Ok(vec![Row::new("peak memory of 100,000 seeds", many, ("1,000 seeds", few), Costs(1.1))])
}
