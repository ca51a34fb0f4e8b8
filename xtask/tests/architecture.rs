//! The crates depend on each other as the table in `docs/architecture.md` says.
#![allow(clippy::unwrap_used)]

use std::{path::Path, process::Command, sync::LazyLock};

use serde::Deserialize;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    description: String,
    manifest_path: String,
    /// An empty list if it is unpublished.
    publish: Option<Vec<String>>,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    kind: Option<String>,
    optional: bool,
    features: Vec<String>,
}

struct Row {
    name: String,
    is_public: bool,
    never_knows: String,
}

/// The packages under `crates/`, without their dev-dependencies.
static CRATES: LazyLock<Vec<Package>> = LazyLock::new(|| {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(ROOT).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let Metadata { mut packages } = serde_json::from_slice(&output.stdout).unwrap();
    packages
        .retain(|it| Path::new(&it.manifest_path).ancestors().nth(2).unwrap().ends_with("crates"));
    for package in &mut packages {
        package.dependencies.retain(|dependency| dependency.kind.as_deref() != Some("dev"));
    }
    packages
});

static TABLE: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let page = std::fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let row = |line: &str| {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let name = cells[1].split('`').nth(1).unwrap().to_owned();
        Row { name, is_public: cells[1].ends_with("(public)"), never_knows: cells[3].to_owned() }
    };
    page.lines().filter(|line| line.starts_with("| `podsim")).map(row).collect()
});

fn place(name: &str) -> usize {
    let place = TABLE.iter().position(|row| row.name == name);
    place.unwrap_or_else(|| panic!("docs/architecture.md has no row for {name}"))
}

impl Package {
    fn known_crates(&self) -> impl Iterator<Item = &Dependency> {
        self.dependencies.iter().filter(|dependency| dependency.name.starts_with("podsim"))
    }
}

#[test]
fn each_crate_knows_only_those_above_it() {
    for package in &*CRATES {
        for Dependency { name, .. } in package.known_crates() {
            assert!(place(name) < place(&package.name), "{} depends on {name}", package.name);
        }
    }
}

#[test]
fn the_libraries_know_only_the_vocabulary_and_the_classifier() {
    let is_library = |it: &&Package| TABLE[place(&it.name)].never_knows == "the simulator";
    let known: Vec<_> = CRATES.iter().filter(is_library).flat_map(Package::known_crates).collect();
    assert!(!known.is_empty());
    for Dependency { name, .. } in known {
        assert!(name == "podsim-kube" || name == "podsim-classify", "a library depends on {name}");
    }
}

#[test]
fn a_test_compiles_an_acting_library_or_a_docker_client_only_if_it_asks() {
    let is_heavy = |name: &str| {
        let is_library = TABLE[place(name)].never_knows == "the simulator";
        name == "podsim-live" || (is_library && name != "podsim-classify")
    };
    let mut needed = vec!["podsim"];
    while let Some(name) = needed.pop() {
        assert!(!is_heavy(name), "podsim depends on {name} without a feature");
        let package = CRATES.iter().find(|package| package.name == name).unwrap();
        needed.extend(package.known_crates().filter(|it| !it.optional).map(|it| it.name.as_str()));
    }
}

#[test]
fn the_table_has_every_crate_and_marks_the_public_ones() {
    for Package { name, description, publish, .. } in &*CRATES {
        let is_public = publish.is_none() && !description.starts_with("Internal to podsim");
        assert_eq!(TABLE[place(name)].is_public, is_public, "{name}: {description}");
    }
    assert_eq!(TABLE.len(), CRATES.len());
}

#[test]
fn no_published_library_chooses_the_kubernetes_version() {
    for package in CRATES.iter().filter(|it| it.publish.is_none() && it.name != "podsim-cli") {
        let openapi = package.dependencies.iter().filter(|it| it.name == "k8s-openapi");
        let is_version =
            |it: &&String| it.starts_with("v1_") || ["earliest", "latest"].contains(&it.as_str());
        let chosen = openapi.flat_map(|dependency| &dependency.features).find(is_version);
        assert_eq!(chosen, None, "{}", package.name);
    }
}
