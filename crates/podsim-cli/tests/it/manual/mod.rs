//! The commands and snippets of the README and the manual. The tutorial's Rust is in `podsim`'s tests,
//! and the page on kopf is in `program::kopf`.

mod commands;
mod scenarios;

use std::fs;

use crate::command::repository;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/manual");

/// A fenced block.
#[derive(Debug)]
pub struct Block {
    pub page: String,
    language: String,
    pub text: String,
}

/// Each page's name and text.
fn pages() -> Vec<(String, String)> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|it| it.unwrap().path());
    let page = |path: std::path::PathBuf| {
        (path.file_stem().unwrap().to_str().unwrap().to_owned(), fs::read_to_string(path).unwrap())
    };
    docs.chain([repository().join("README.md")]).map(page).collect()
}

pub fn blocks_in(languages: &[&str]) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (page, text) in pages() {
        for block in text.split("\n```").skip(1).step_by(2) {
            let (language, text) = block.split_once('\n').unwrap();
            if languages.contains(&language) {
                let (language, text) = (language.to_owned(), format!("{text}\n"));
                blocks.push(Block { page: page.clone(), language, text });
            }
        }
    }
    assert!(!blocks.is_empty(), "no block is in {languages:?}");
    blocks
}

/// A new folder with the files that the manual's examples name.
fn desk() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let program = ["../program/resize.yaml", "../program/resize.py"];
    for file in ["policy.yaml", "test.js"].iter().chain(&program) {
        let name = file.rsplit('/').next().unwrap();
        fs::copy(format!("{HERE}/{file}"), folder.path().join(name)).unwrap();
    }
    folder
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.to_lowercase().replace(' ', "-");
        kept.replace(|it: char| !it.is_alphanumeric() && it != '-', "")
    };
    for (page, text) in pages() {
        let folder = repository().join(if page == "README" { "" } else { "docs" });
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let path =
                folder.join(if file.is_empty() { format!("{page}.md") } else { file.into() });
            assert!(path.exists(), "{page}: {link}");
            if !wanted.is_empty() {
                let target = fs::read_to_string(path).unwrap();
                let mut headings =
                    target.lines().filter_map(|it| it.strip_prefix('#')?.split_once(' '));
                assert!(headings.any(|(_, heading)| anchor(heading) == wanted), "{page}: {link}");
            }
        }
    }
}

#[test]
fn the_profile_settings_are_those_that_these_tests_are_built_with() {
    let manifest = fs::read_to_string(repository().join("Cargo.toml")).unwrap();
    for block in blocks_in(&["toml"]) {
        for line in block.text.lines() {
            assert!(manifest.lines().any(|it| it == line), "{}: {line}", block.page);
        }
    }
}
