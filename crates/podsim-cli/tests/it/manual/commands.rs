//! The shell commands in the manual.

use super::{Block, blocks_in};
use crate::command::{podsim, repository};

impl Block {
    fn commands(&self) -> impl Iterator<Item = &str> {
        let prompt = if self.language == "console" { "$ " } else { "" };
        self.text.lines().filter_map(move |line| line.strip_prefix(prompt))
    }

    /// Whether it needs Docker, a real cluster or a build, none of which a test can have.
    fn is_beyond_a_test(&self) -> bool {
        let words =
            ["cargo test", "cargo xtask", "cargo add", "cargo install", "docker ", "fuzz/run"];
        words.iter().any(|word| self.text.contains(word)) || self.text.contains("bin/manager")
    }
}

#[test]
fn commands_that_no_test_can_run_name_what_exists() {
    for block in blocks_in(&["sh", "console"]).iter().filter(|it| it.is_beyond_a_test()) {
        for line in block.commands() {
            let line = line.replace("cargo xtask live", "podsim live");
            let words = line.trim_start_matches("make build && ").split_whitespace();
            // What follows `--` belongs to another program.
            let words: Vec<_> = words.take_while(|word| *word != "--").collect();
            let help = (words[0] == "podsim").then(|| podsim(&repository(), &[words[1], "--help"]));
            for (before, word) in words.iter().zip(&words[1..]) {
                let exists = match &help {
                    Some(help) if word.starts_with("--") => help.stdout.contains(word),
                    _ if matches!(*before, "-p" | "--package") && words.contains(&"cargo") => {
                        repository().join("crates").join(word).exists()
                    }
                    _ if word.starts_with("crates/") || word.starts_with("scenarios/") => {
                        repository().join(word).exists()
                    }
                    _ => true,
                };
                assert!(exists, "{}: `{word}` in `{line}`", block.page);
            }
        }
    }
}

#[cfg(unix)]
mod in_a_shell {
    use std::{collections::BTreeMap, path::Path, process::Command};

    use super::super::{Block, HERE, blocks_in, desk};
    use crate::{
        command::{repository, said_by},
        server::Server,
    };

    /// `cargo test` has built the examples, and a Go suite needs no more than a cluster that answers.
    const PRELUDE: &str = r#"
        set -eo pipefail
        trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
        cargo() { local example=$5; shift 5; exec "$EXAMPLES/$example" "${@:2}"; }
        go() { kubectl get namespace default; }
        soon() { kubectl wait --timeout=60s "$@" >/dev/null; }
    "#;

    /// The cluster that a page takes for granted, and what to wait for before and after its commands.
    fn setting(page: &str) -> (&str, &str, &str) {
        match page {
            "classify" => (
                "shop.yaml",
                "kubectl config set-context --current --namespace shop >/dev/null
                 soon pod/web --for=condition=Ready; soon pod/cart --for=jsonpath={.status.phase}=Failed",
                "",
            ),
            "evict" => (
                "retired.yaml",
                "soon -n shop pdb/web --for=jsonpath={.status.disruptionsAllowed}=1",
                "",
            ),
            "loadtest" => ("web.yaml", "", "soon lt --all --for=jsonpath={.status.phase}=running"),
            "recycle" => ("web.yaml", "", "soon pool/shells --for=jsonpath={.status.allocated}=1"),
            // The pod is held while the reporter runs, and free after the commands that release it.
            "report" => (
                "web.yaml",
                "",
                r#"if [ -n "$(jobs -p)" ]; then soon pod/hello --for=jsonpath={.metadata.finalizers[0]}
                   else test -z "$(kubectl get pod hello -o jsonpath={.metadata.finalizers})"; fi"#,
            ),
            _ => ("web.yaml", "", ""),
        }
    }

    #[test]
    fn the_tutorial_makes_its_project() {
        let block = blocks_in(&["sh"]).into_iter().find(|it| it.page == "tutorial").unwrap();
        let desk = desk();
        std::os::unix::fs::symlink(repository(), desk.path().join("podsim")).unwrap();
        let mut bash = Command::new("bash");
        // This workspace depends on all that it adds, so cargo has them at hand.
        bash.args(["-ec", &block.text]).current_dir(desk.path()).env("CARGO_NET_OFFLINE", "true");
        let said = said_by(bash, "");
        assert_eq!(said.code, 0, "{said:#?}");
        let manifest = std::fs::read_to_string(desk.path().join("backup/Cargo.toml")).unwrap();
        for part in ["\"derive\"", "\"runtime\"", "\"v1_34\"", "[dev-dependencies]\npodsim"] {
            assert!(manifest.contains(part), "{part} is not in:\n{manifest}");
        }
    }

    #[test]
    #[ignore = "needs kubectl, Python's client and the examples"]
    fn real_clients_do_what_the_manual_shows() {
        let mut pages = BTreeMap::<_, Vec<Block>>::new();
        for block in blocks_in(&["sh", "console"]).into_iter().filter(|it| !it.is_beyond_a_test()) {
            pages.entry(block.page.clone()).or_default().push(block);
        }
        pages.remove("kopf");
        let binaries = Path::new(env!("CARGO_BIN_EXE_podsim")).parent().unwrap();
        for (page, blocks) in &pages {
            let (cluster, before, after) = setting(page);
            let server = Server::start(&["--scenario", &format!("{HERE}/{cluster}")]);
            let desk = desk();
            std::os::unix::fs::symlink(repository().join("crates"), desk.path().join("crates"))
                .unwrap();
            for block in blocks {
                // The stand-in for cargo ends in `exec`, which must not end the script.
                let lines = block.commands().map(|line| match line.starts_with("cargo") {
                    true if !line.ends_with('&') => format!("({line})"),
                    _ => line.to_owned(),
                });
                let lines = lines.collect::<Vec<_>>().join("\n");
                let mut bash = Command::new("bash");
                bash.args(["-c", &[PRELUDE, before, &lines, after].join("\n")])
                    .current_dir(desk.path())
                    .env(
                        "PATH",
                        format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()),
                    )
                    .env("EXAMPLES", binaries.join("examples"))
                    .env("KUBECONFIG", &server.kubeconfig)
                    .env("KUBECACHEDIR", desk.path())
                    .env("PODSIM_FAILURES", desk.path());
                let said = said_by(bash, "");
                // That page's controller has a flaw for podsim to find.
                assert_eq!(said.code, i32::from(page == "any-language"), "{page}: {said:#?}");
                let shown = block.text.lines().skip(block.commands().count());
                let shown: String = shown.flat_map(|line| [line, "\n"]).collect();
                assert!(
                    said.stdout.contains(&shown),
                    "{page} shows\n{shown}\nnot\n{}",
                    said.stdout
                );
            }
        }
    }
}
