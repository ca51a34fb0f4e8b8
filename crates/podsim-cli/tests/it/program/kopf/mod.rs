//! The tutorial `docs/kopf.md`.

use std::{fs, path::Path, process::Command};

use super::HERE;
use crate::{
    command::said_by,
    manual::{Block, blocks_in},
};

const FILES: [&str; 4] = ["sites.py", "crd.yaml", "sites.yaml", "mended.py"];

fn blocks(languages: &[&str]) -> Vec<Block> {
    blocks_in(languages).into_iter().filter(|block| block.page == "kopf").collect()
}

fn read(file: &str) -> String {
    fs::read_to_string(format!("{HERE}/kopf/{file}")).unwrap()
}

#[test]
fn the_tutorial_shows_these_files() {
    let shown: Vec<_> = blocks(&["python", "yaml"]).into_iter().map(|block| block.text).collect();
    let [operator, definition, story, mended] = FILES.map(read);
    assert_eq!(shown[..3], [&*operator, &*definition, &*story]);
    let (start, end) = (operator.find("def create").unwrap(), operator.find("\n\n@kopf").unwrap());
    assert_eq!([&operator[..start], &shown[3], &operator[end..]].concat(), mended);
}

#[test]
#[ignore = "needs kopf, and python3 with the package kubernetes"]
fn real_clients_in_kopf_have_their_flaw_found_and_shrunk_and_pass_when_mended() {
    let desk = tempfile::tempdir().unwrap();
    FILES.iter().for_each(|file| fs::write(desk.path().join(file), read(file)).unwrap());
    let binaries = Path::new(env!("CARGO_BIN_EXE_podsim")).parent().unwrap();
    let mut codes = Vec::new();
    for block in blocks(&["console"]) {
        let (command, shown) = block.text.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(desk.path());
        shell.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        shell.env("KUBECONFIG", "no-such-kubeconfig").env("PODSIM_FAILURES", ".podsim");
        shell.env_remove("PODSIM_SEED").env_remove("PODSIM_SEEDS").env_remove("PODSIM_SHARD");
        let said = said_by(shell, "");
        // The page leaves out lines, and parts of lines.
        let mut rest = said.stdout.as_str();
        for part in shown.split(['\n', '…']).map(str::trim) {
            let Some((_, after)) = rest.split_once(part) else {
                panic!("`{command}` did not print `{part}`:\n{}{}", said.stdout, said.stderr);
            };
            rest = after;
        }
        codes.push(said.code);
    }
    assert_eq!(codes, [1, 0, 0]);
}
