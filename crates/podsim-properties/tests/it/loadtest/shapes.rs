//! The properties of a test's objects, as the server has stored them.

use std::{collections::BTreeSet, io::Read, sync::Arc};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use podsim_apiserver::Object;
use podsim_loadtest::Registry;
use serde_json::{Value, json};

use super::{Coverage, case::HEADER, ledger::Life};
use crate::support::{Verdict, ensure};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The pod, or the template of a Job's pods.
fn pod_of(object: &Value) -> &Value {
    object.pointer("/spec/template").unwrap_or(object)
}

pub fn refers_only_to_earlier(object: &Object, earlier: &[Arc<Object>]) -> Verdict {
    let value = object.value();
    let pod = &pod_of(&value)["spec"];
    let containers = || items(&pod["containers"]).chain(items(&pod["initContainers"]));
    let volumes = items(&pod["volumes"]).flat_map(|volume| {
        let claim = &volume["persistentVolumeClaim"]["claimName"];
        [("ConfigMap", &volume["configMap"]["name"]), ("PersistentVolumeClaim", claim)]
    });
    let sources = containers().flat_map(|it| items(&it["envFrom"]));
    let secrets = sources.map(|source| ("Secret", &source["secretRef"]["name"]));
    for (kind, name) in volumes.chain(secrets).filter(|(_, name)| name.is_string()) {
        let exists = earlier.iter().any(|it| it.kind() == kind && *name == *it.meta.name);
        ensure!(exists, "a pod needs what was not created before it: {kind} {name}");
    }
    Ok(())
}

/// Judges all that was made for a test that is being launched.
pub fn judge(life: &Life, registry: &Registry, coverage: &mut Coverage) -> Verdict {
    let wanted = registry.objects(&life.first.decode().unwrap()).unwrap();
    let made = life.made.iter().filter(|it| it.kind() != "Namespace");
    let made: Vec<_> = made.map(|it| it.value()).collect();
    let id = |it: &Value| format!("{} {}", it["kind"], it["metadata"]["name"]);
    let mut stored = Vec::new();
    for mut object in wanted.iter().map(|object| json!(object)) {
        // The server turns `stringData` into `data`.
        if let Some(Value::Object(mut data)) = object.as_object_mut().unwrap().remove("stringData")
        {
            data.values_mut().for_each(|it| *it = json!(STANDARD.encode(it.as_str().unwrap())));
            object["data"] = data.into();
        }
        let found = made.iter().rfind(|it| id(it) == id(&object));
        ensure!(found.is_some_and(|it| contains(it, &object)), "launched without {}", id(&object));
        stored.extend(found);
    }
    let names: BTreeSet<_> = made.iter().map(id).collect();
    ensure!(names.len() == wanted.len(), "launched with more than a clean run has: {names:?}");
    coverage.note("launched");
    coverage.note_if(made.len() > wanted.len(), "launched with an object made twice");
    coverage.note_if(life.has_namesake, "launched after a namesake");

    services_select_pods(&stored)?;
    match life.test.type_ {
        "JMeter" => chunks_are_the_rows(life, &stored, coverage),
        "K6" if life.test.pods > 1 => {
            coverage.note("several segments");
            segments_tile(&stored)
        }
        _ => Ok(()),
    }
}

/// The server adds defaults, and admission appends to a pod's lists.
fn contains(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(key, it)| contains(&whole[key], it)),
        Value::Array(list) => list.iter().enumerate().all(|(at, it)| contains(&whole[at], it)),
        _ => whole == part || (part == "" && whole.is_null()),
    }
}

fn services_select_pods(objects: &[&Value]) -> Verdict {
    for service in objects.iter().filter(|it| it["kind"] == "Service") {
        let pods = objects.iter().filter(|it| it["kind"] == "Pod" || it["kind"] == "Job");
        let is_selected = |it: &&&Value| {
            contains(&pod_of(it)["metadata"]["labels"], &service["spec"]["selector"])
        };
        let selected: Vec<_> = pods.clone().filter(is_selected).collect();
        // JMeter's is for all its bare pods, and Locust's for the master of its own name.
        let is_meant = |it: &&&Value| {
            it["kind"] == "Pod" || it["metadata"]["name"] == service["metadata"]["name"]
        };
        let meant: Vec<_> = pods.filter(is_meant).collect();
        ensure!(selected == meant && !meant.is_empty(), "a Service selects the wrong pods");
    }
    Ok(())
}

fn segments_tile(objects: &[&Value]) -> Verdict {
    let fraction = |text: &str| {
        let (above, below) = text.split_once('/').unwrap_or((text, "1"));
        above.parse::<f64>().unwrap() / below.parse::<f64>().unwrap()
    };
    let mut reached = 0.0;
    for job in objects.iter().filter(|it| it["kind"] == "Job") {
        let args = &pod_of(job)["spec"]["containers"][0]["args"];
        let flag =
            |flag: &str| items(args).skip_while(|it| *it != flag).nth(1).unwrap().as_str().unwrap();
        let (from, to) = flag("--execution-segment").split_once(':').unwrap();
        let sequence: Vec<_> = flag("--execution-segment-sequence").split(',').collect();
        let is_next = fraction(from) == reached && fraction(to) > reached;
        ensure!(
            is_next && sequence.windows(2).any(|it| it == [from, to]),
            "the segments do not tile"
        );
        reached = fraction(to);
    }
    ensure!(reached == 1.0, "the segments do not tile");
    Ok(())
}

/// The rows of each worker's data.
pub fn chunks<'a>(objects: impl Iterator<Item = &'a Value>) -> Vec<Vec<Vec<String>>> {
    let rows = |packed: &str| {
        let (gzip, mut plain) = (STANDARD_NO_PAD.decode(packed).unwrap(), Vec::new());
        flate2::read::GzDecoder::new(&gzip[..]).read_to_end(&mut plain).unwrap();
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(&plain[..]);
        reader.deserialize().map(Result::unwrap).collect()
    };
    objects.filter_map(|it| it["data"]["testdata.csv.gz"].as_str()).map(rows).collect()
}

pub fn are_fair(chunks: &[Vec<Vec<String>>]) -> bool {
    chunks.iter().all(|one| chunks.iter().all(|other| one.len() <= other.len() + 1))
}

fn chunks_are_the_rows(life: &Life, objects: &[&Value], coverage: &mut Coverage) -> Verdict {
    let (test, mut chunks) = (&life.test, chunks(objects.iter().copied()));
    for chunk in chunks.iter_mut().filter(|_| test.repeats_header) {
        ensure!(!chunk.is_empty() && chunk.remove(0) == HEADER, "a chunk lacks the header");
    }
    ensure!(chunks.concat() == test.data_rows(), "the chunks are not the rows: {chunks:?}");
    ensure!(chunks.len() == test.pods as usize && are_fair(&chunks), "the chunks are uneven");
    coverage.note_if(test.rows % chunks.len() > 0, "rows that do not divide evenly");
    coverage.note_if(test.repeats_header && test.pods > 1, "rows under a repeated header");
    Ok(())
}
