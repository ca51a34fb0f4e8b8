//! What every subcommand owes a shell: help, completions, plain output and a quiet end.

use crate::command::{command, podsim, repository, said_by};
use crate::run::{FAILS, folder};

fn subcommands() -> Vec<String> {
    let help = podsim(&repository(), &["--help"]).stdout;
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = lines.map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|name| *name != "help").map(str::to_owned).collect();
    assert!(names.len() > 5, "{help}");
    names
}

#[test]
fn every_subcommand_has_examples_and_a_row_in_the_manual() {
    let manual = std::fs::read_to_string(repository().join("docs/cli.md")).unwrap();
    for name in subcommands() {
        let help = podsim(&repository(), &[&name, "--help"]).stdout;
        let (_, examples) = help.split_once("Examples:").unwrap_or_default();
        assert!(examples.contains(&format!("podsim {name}")), "{help}");
        assert!(manual.contains(&format!("| `podsim {name}")), "docs/cli.md lacks {name}");
    }
}

#[test]
fn completions_know_every_subcommand_and_its_options() {
    let words = [subcommands(), vec!["crash-at-every-write".to_owned()]].concat();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = podsim(&repository(), &["completions", shell]).stdout;
        assert!(words.iter().all(|word| script.contains(word)), "{shell}: {script}");
    }
}

#[test]
fn there_is_no_colour_in_a_pipe_or_under_no_color() {
    let folder = folder(&[("a.yaml", FAILS), ("wrong.yaml", "version: 2")]);
    for arguments in [&["run", "a.yaml"][..], &["check", "wrong.yaml"], &["--help"], &["typo"]] {
        let has_colour = |variables: &[&str]| {
            let mut command = command(folder.path(), arguments);
            command.envs(variables.iter().map(|name| (name, "1")));
            let said = said_by(command, "");
            (said.stdout + &said.stderr).contains('\u{1b}')
        };
        let settings = [&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]];
        assert_eq!(settings.map(has_colour), [false, true, false], "{arguments:?}");
    }
}

#[test]
fn a_closed_pipe_is_passed_over_in_silence() {
    let folder = folder(&[("a.yaml", FAILS), ("pods.json", r#"{"kind": "List", "items": []}"#)]);
    for (arguments, code) in [
        (&["run", "a.yaml"][..], 1),
        (&["run", "a.yaml", "-o", "json"], 1),
        (&["check", "a.yaml"], 0),
        (&["explain", "pods.json"], 0),
        (&["schema"], 0),
        (&["completions", "bash"], 0),
        (&["--help"], 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(folder.path(), arguments).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(code), vec![]), "{arguments:?}");
    }
}
