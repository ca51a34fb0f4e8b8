//! Properties of the pure functions, on far stranger specs than a run could use.

use std::{cell::Cell, time::Duration};

use podsim_loadtest::{Image, LoadTest, Registry, Settings, Spec};
use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    sample::select,
    test_runner::TestRunner,
};
use serde_json::json;

use super::{case::TYPES, shapes};
use crate::support::{from_environment, seeded};

/// Text that is put together from pieces that mean something to a parser.
fn text_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> + Clone {
    vec(select(pieces), 0..5).prop_map(|pieces| pieces.concat())
}

fn any_spec() -> impl Strategy<Value = Spec> {
    let bytes = prop_oneof![
        4 => text_of(&["a", "b\n", ",", "\"", "\r", "H4sI", "AAAA", "=", "\u{feff}"]).prop_map(String::into_bytes),
        1 => vec(select(&[0x1f, 0x8b, 8, 0, 0xff][..]), 0..6),
    ];
    let pods = prop_oneof![8 => 1..5, 1 => select(&[i32::MIN, -1, 0, 1001, i32::MAX][..])];
    let image =
        || (select(&["", "own"][..]), select(&["", "1"][..])).prop_map(|(a, b)| Image::new(a, b));
    let key = select(&["ENABLED", "BUCKET", "VOLUME_SIZE", "STORAGECLASS", "é"][..]);
    let key = key.prop_map(|key| format!("JMETER_WORKER_REMOTE_CUSTOM_DATA_{key}"));
    let value = prop_oneof![Just("1".to_owned()), text_of(&["1", "e99", "Gi", "-", ".", "$("])];
    let csv = (option::weighted(0.2, any::<char>()), any::<bool>());
    let files = (bytes.clone(), bytes, csv);
    (select(TYPES), pods, files, (image(), image()), btree_map(key, value, 0..4), 0..=i64::MAX)
        .prop_map(|(type_, pods, (file, data, csv), images, env_vars, nanoseconds)| {
            let mut spec = Spec::new(type_, pods, file);
            (spec.test_data, spec.env_vars) = (data, env_vars);
            (spec.csv.delimiter, spec.csv.repeat_header) = csv;
            (spec.master_config, spec.worker_config) = images;
            spec.duration = Duration::from_nanos(nanoseconds.unsigned_abs());
            spec
        })
}

/// A refused spec is unchanged by construction: the transform only borrows it.
#[test]
fn a_transform_refuses_a_field_or_is_idempotent() {
    let (registry, cases) =
        (Registry::new(Settings::default()), from_environment("PODSIM_SEEDS", 1000));
    let accepted = Cell::new(0);
    let judge = |spec: Spec| {
        prop_assert_eq!(&serde_json::from_value::<Spec>(json!(spec)).unwrap(), &spec);
        let backend = registry.get(&spec.type_).unwrap();
        let objects = |spec: &Spec| registry.objects(&LoadTest::new("test", spec.clone()));
        backend.warnings(&spec);
        match backend.transform(&spec) {
            Ok(once) => {
                accepted.set(accepted.get() + 1);
                prop_assert_eq!(&backend.transform(&once)?, &once);
                prop_assert!(objects(&once)? == objects(&spec)? || spec.type_ == "Fake");
            }
            Err(error) => {
                prop_assert!(error.field.starts_with("spec."));
                prop_assert_eq!(objects(&spec), Err(error));
            }
        }
        Ok(())
    };
    TestRunner::new(seeded(cases, 1000)).run(&any_spec(), judge).unwrap();
    println!("{} of {cases} specs were accepted", accepted.get());
    assert!((cases / 4..=cases * 3 / 4).contains(&accepted.get()) || cases < 100);
}

#[test]
fn any_table_is_split_fairly_and_loses_no_row() {
    let field = text_of(&["a", ",", "\"", "\n", "\r\n", " ", "é", "#"]);
    let table = (1..4_usize).prop_flat_map(move |width| vec(vec(field.clone(), width), 0..12));
    let registry = Registry::new(Settings::default());
    let judge = |(rows, workers, quotes_all): (Vec<Vec<String>>, i32, bool)| {
        let mut writer = csv::WriterBuilder::new();
        if quotes_all {
            writer.quote_style(csv::QuoteStyle::Always).terminator(csv::Terminator::CRLF);
        }
        let mut writer = writer.from_writer(Vec::new());
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let mut spec = Spec::new("JMeter", workers, "plan");
        spec.test_data = writer.into_inner().unwrap();
        let objects = json!(registry.objects(&LoadTest::new("test", spec))?);
        let chunks = shapes::chunks(objects.as_array().unwrap().iter());
        prop_assert!(chunks.len() == workers as usize && shapes::are_fair(&chunks));
        prop_assert_eq!(chunks.concat(), rows);
        Ok(())
    };
    let config = seeded(from_environment("PODSIM_SEEDS", 300), 1000);
    TestRunner::new(config).run(&(table, 1..6, any::<bool>()), judge).unwrap();
}
