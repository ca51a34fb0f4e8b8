//! Behaviors as a busybox script. It does the matching itself, so it suits pods that controllers make.

use std::collections::BTreeSet;
use std::time::Duration;

use podsim_cluster::Behavior;
use podsim_cluster::behavior::{Matcher, OnTerm, Run, Span};

/// Where a container finds the volumes that it has to fill.
pub const VOLUMES: &str = "/.podsim-volumes";

/// The script for one scenario, and what it needs of a pod.
#[derive(Debug, Default)]
pub struct Script {
    pub text: String,
    /// It reads the first of these labels from `$PODSIM_LABEL_0`, and so on.
    pub labels: Vec<String>,
    pub filled_volumes: BTreeSet<String>,
}

impl Script {
    pub fn new(behaviors: &[&Behavior], namespace: &str) -> Self {
        let labels: BTreeSet<_> =
            behaviors.iter().flat_map(|behavior| behavior.matcher.labels.keys()).collect();
        let labels: Vec<_> = labels.into_iter().cloned().collect();
        let mut text = String::from("choose() {\n");
        for Behavior { matcher, runs, .. } in behaviors {
            text +=
                &format!("if {}; then case $start in\n", condition(matcher, namespace, &labels));
            for (start, run) in (1..).zip(runs) {
                let start = if start == runs.len() { "*".to_owned() } else { start.to_string() };
                text += &format!("{start}) {}; return ;;\n", settings(run));
            }
            text += "esac; return 1; fi\n";
        }
        text += "return 1\n}\n";
        let code = include_str!("act.sh").lines().map(str::trim_start);
        text.extend(
            code.filter(|line| !line.is_empty() && !line.starts_with('#'))
                .flat_map(|line| [line, "\n"]),
        );
        let runs = behaviors.iter().flat_map(|behavior| &behavior.runs);
        let filled_volumes = runs.filter_map(|run| run.writes.as_ref()?.volume.clone()).collect();
        Self { text, labels, filled_volumes }
    }
}

/// The command that has the script do `verb`, in a container that has it.
pub fn command(verb: &str) -> Vec<String> {
    ["sh", "-c", r#"eval "$PODSIM_SCRIPT""#, "podsim", verb].map(str::to_owned).into()
}

fn condition(matcher: &Matcher, namespace: &str, labels: &[String]) -> String {
    let namespace = quoted(namespace);
    let globs = [
        (&matcher.image, r#""$PODSIM_IMAGE""#),
        (&matcher.container, r#""$PODSIM_CONTAINER""#),
        (&matcher.pod, r#""$PODSIM_POD""#),
        (&matcher.node, r#""$PODSIM_NODE""#),
        (&matcher.namespace, &namespace),
    ];
    let globs = globs.into_iter().filter_map(|(glob, subject)| {
        // Only `*` and `?` are wildcards in a scenario.
        let pattern = glob.as_ref()?.replace('\\', r"\\").replace('[', r"\[");
        Some(format!("fits {subject} {}", quoted(&pattern)))
    });
    let labels = labels.iter().enumerate().filter_map(|(index, key)| {
        Some(format!(r#"[ "$PODSIM_LABEL_{index}" = {} ]"#, quoted(matcher.labels.get(key)?)))
    });
    ["true".to_owned()].into_iter().chain(globs).chain(labels).collect::<Vec<_>>().join(" && ")
}

/// The assignments that describe a run.
fn settings(run: &Run) -> String {
    let mut words = Vec::new();
    let mut set = |name: &str, value: String| words.push(format!("{name}={}", quoted(&value)));
    set("exit_code", run.exit_code.to_string());
    set("ready_age", age(run.ready_after).to_string());
    match run.on_term {
        OnTerm::Ignore => set("term_after", "never".to_owned()),
        OnTerm::Exit { after, code } => {
            set("term_after", seconds(after));
            set("term_code", code.to_string());
        }
    }
    for (name, time) in [("exit_after", run.exit_after), ("oom_after", run.oom_after)] {
        time.into_iter().for_each(|time| set(name, seconds(time)));
    }
    set("startup_spans", spans(&run.failing.startup));
    set("readiness_spans", spans(&run.failing.readiness));
    set("liveness_spans", spans(&run.failing.liveness));
    for (name, hook) in [("post_start", run.hooks.post_start), ("pre_stop", run.hooks.pre_stop)] {
        set(&format!("{name}_takes"), seconds(hook.takes));
        set(&format!("{name}_code"), u8::from(hook.fails).to_string());
    }
    set("logs", run.logs.iter().flat_map(|line| [line, "\n"]).collect());
    set("message", run.termination_message.clone().unwrap_or_default());
    if let Some(uses) = run.uses {
        set("use_after", seconds(uses.after));
        set("use_bytes", uses.memory.units().to_string());
    }
    if let Some(writes) = &run.writes {
        let folder = writes.volume.as_ref().map(|volume| format!("{VOLUMES}/{volume}"));
        set("fill_after", seconds(writes.after));
        set("fill_folder", folder.unwrap_or_else(|| "/tmp".to_owned()));
        set("fill_bytes", writes.size.units().to_string());
    }
    words.join(" ")
}

fn spans(spans: &[Span]) -> String {
    let span =
        |span: &Span| format!("{}:{}", age(span.from), age(span.until.unwrap_or(Duration::MAX)));
    spans.iter().map(span).collect::<Vec<_>>().join(" ")
}

fn age(time: Duration) -> i64 {
    i64::try_from(time.as_millis() / 10).unwrap_or(i64::MAX)
}

fn seconds(time: Duration) -> String {
    time.as_secs_f64().to_string()
}

/// One word for the shell, whatever it holds. An environment cannot hold a NUL.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\0', "").replace('\'', r"'\''"))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::process::Command;

    use super::*;

    /// What `choose` sets `$logs` to, if it chooses.
    fn chosen(script: &Script, start: u32, image: &str, tier: &str) -> Option<String> {
        let (choose, rest) = script.text.split_once("trap ").unwrap();
        let fits = rest.lines().find(|line| line.starts_with("fits()")).unwrap();
        let output = Command::new("sh")
            .args(["-c", &format!("{choose}{fits}\nstart={start}; choose && printf %s \"$logs\"")])
            .envs([("PODSIM_IMAGE", image), ("PODSIM_LABEL_0", tier)])
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    fn logging(matcher: Matcher, lines: &[&str]) -> Behavior {
        let run = |line: &&str| Run { logs: vec![(*line).to_owned()], ..Run::default() };
        Behavior { matcher, runs: lines.iter().map(run).collect(), ..Behavior::default() }
    }

    #[test]
    fn the_first_match_wins_and_its_last_run_repeats() {
        let image = |glob: &str| Matcher { image: Some(glob.into()), ..Matcher::default() };
        let labels = [("tier".to_owned(), "front".to_owned())].into();
        let behaviors = [
            logging(image("plain:*"), &[]),
            logging(Matcher { labels, ..image("web:?") }, &["first", "later"]),
            logging(image("[w]eb*"), &["bracket"]),
            logging(Matcher { namespace: Some("sh*".into()), ..Matcher::default() }, &["other"]),
        ];
        let script = Script::new(&behaviors.each_ref(), "shop");
        assert_eq!(chosen(&script, 1, "plain:1", ""), None);
        assert_eq!(chosen(&script, 1, "web:1", "front").unwrap(), "first\n");
        assert_eq!(chosen(&script, 7, "web:1", "front").unwrap(), "later\n");
        assert_eq!(chosen(&script, 1, "web:1", "back").unwrap(), "other\n");
    }

    #[test]
    fn a_scenarios_text_stays_text() {
        let line = "it's $(echo run) `echo run` \"$HOME\" \\ %s\n# ;; esac";
        let script = Script::new(&[&logging(Matcher::default(), &[line])], "default");
        assert_eq!(chosen(&script, 1, "", "").unwrap(), format!("{line}\n"));
    }
}
