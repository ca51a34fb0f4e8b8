//! Unmodified programs on virtual time, in processor time of podsim and all that it starts.

use std::{fs, path::Path, process::Command, time::Duration};

use podsim_kube::yaml;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Result, podsim_binary, process,
    row::{
        Figure::{Count, Time},
        Row,
        Target::{self, All, Costs, Gains},
        median, middle,
    },
};

const SEEDS: usize = 20;
const IDLE_HOURS: usize = 3;

struct Program {
    name: &'static str,
    /// From the repository's root. The command runs in its folder.
    story: &'static str,
    /// One process: the time of an orphan would go uncounted.
    command: &'static str,
    /// How many of the story's steps install what the program needs before it can idle.
    installing_steps: usize,
    seed_limit: Duration,
    least_gain: Option<f64>,
    hour_limit: Duration,
}

const PROGRAMS: [Program; 3] = [
    Program {
        name: "kube-controller-manager",
        story: "benches/programs/rollout.yaml",
        // With its own port it would spend most of each start on making an RSA key.
        command: "kube-controller-manager --leader-elect --secure-port=0 \
                  --controllers=deployment,replicaset",
        installing_steps: 0,
        seed_limit: Duration::from_secs(2),
        least_gain: Some(400.0),
        hour_limit: Duration::from_secs(6),
    },
    Program {
        name: "a kopf operator",
        story: "crates/podsim-cli/tests/it/program/kopf/sites.yaml",
        command: "kopf run --standalone -n default mended.py",
        installing_steps: 1,
        seed_limit: Duration::from_secs(5),
        least_gain: None,
        hour_limit: Duration::from_secs(2),
    },
    Program {
        name: "a Python script",
        story: "benches/programs/disks.yaml",
        command: "python3 disks.py",
        installing_steps: 0,
        seed_limit: Duration::from_millis(300),
        least_gain: None,
        hour_limit: Duration::from_millis(300),
    },
];

struct Run {
    processor_time: Duration,
    virtual_time: Duration,
    had_a_fault: bool,
    trace: Vec<u8>,
}

/// A copy of the story's folder, in which a program may leave files.
struct Desk(TempDir);

impl Desk {
    fn with_the_folder_of(story: &Path) -> Result<Self> {
        let desk = tempfile::tempdir()?;
        for entry in fs::read_dir(story.parent().ok_or("the story has no folder")?)? {
            let entry = entry?;
            if entry.file_type()?.is_file() {
                fs::copy(entry.path(), desk.path().join(entry.file_name()))?;
            }
        }
        Ok(Self(desk))
    }

    fn run(&self, story: &Value, seed: usize, command: &str) -> Result<Run> {
        let folder = self.0.path();
        fs::write(folder.join("story.yaml"), story.to_string())?;
        let mut podsim = Command::new(podsim_binary()?);
        podsim.current_dir(folder).args(["run", "story.yaml", "--trace", "trace.jsonl"]);
        podsim.args(["--seeds", "1", "--seed", &seed.to_string(), "--"]).args(command.split(' '));
        let (said, processor_time) = process::output_and_processor_time(&mut podsim)?;
        let time = said.split_once("story.yaml (").and_then(|(_, rest)| rest.split_once(')'));
        Ok(Run {
            processor_time,
            virtual_time: podsim_kube::duration::parse(time.ok_or("podsim told no time")?.0)?,
            had_a_fault: !said.contains("no fault struck"),
            trace: fs::read(folder.join("trace.jsonl"))?,
        })
    }
}

impl Program {
    fn measure(&self) -> Result {
        let Self { name, command, .. } = self;
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(self.story);
        let (_, story) = yaml::objects(&fs::read(&path)?)?.pop().ok_or("the story is empty")?;
        let desk = Desk::with_the_folder_of(&path)?;

        let (mut runs, mut repeats) = (Vec::new(), 0);
        for seed in 0..SEEDS * 5 {
            let first = desk.run(&story, seed, command)?;
            if first.had_a_fault {
                let second = desk.run(&story, seed, command)?;
                match first.trace == second.trace {
                    true => repeats += 1,
                    false => eprintln!("{name}: seed {seed} did not repeat"),
                }
                runs.extend([first, second]);
            }
            if runs.len() == SEEDS * 2 {
                break;
            }
        }
        if runs.len() < SEEDS * 2 {
            return Err(format!("{name}: faults struck in too few seeds").into());
        }
        let replay = middle(runs.iter().map(|run| run.processor_time).collect());
        // A seed that runs alone first makes the run that a whole search shares, to learn the sites.
        let mut calm = story.clone();
        calm["faults"] = json!([]);
        let invariants = calm["invariants"].as_array().into_iter().flatten().cloned();
        calm["invariants"] = invariants.chain([json!({"settles": "eventually"})]).collect();
        let learning = median(IDLE_HOURS, || Ok(desk.run(&calm, 0, command)?.processor_time))?;
        let seed = Time(replay.saturating_sub(learning));
        let span = Time(middle(runs.iter().map(|run| run.virtual_time).collect()));

        let mut steps = story["steps"].as_array().ok_or("the story has no steps")?.clone();
        steps.splice(self.installing_steps.., [json!({"wait": "1h"})]);
        let idle = json!({"version": 1, "steps": steps});
        let hour = Time(median(IDLE_HOURS, || Ok(desk.run(&idle, 0, command)?.processor_time))?);

        let row =
            |work, ours, beside, target| Row::new(&format!("{name}: {work}"), ours, beside, target);
        let limit = |time| ("the limit", Time(time));
        let mut rows = vec![row("a seed with faults", seed, limit(self.seed_limit), Costs(1.0))];
        let gain = |least| row("the same", seed, ("its virtual time", span), Gains(least));
        rows.extend(self.least_gain.map(gain));
        rows.push(row("that seed, run alone", Time(replay), ("in a search", seed), Target::None));
        rows.push(row("an idle hour", hour, limit(self.hour_limit), Costs(1.0)));
        rows.push(row("seeds that repeat", Count(repeats), ("run twice", Count(SEEDS)), All));
        Ok(rows)
    }
}

pub fn compare() -> Result {
    let rows = PROGRAMS.iter().map(Program::measure).collect::<Result<Vec<_>>>()?;
    Ok(rows.into_iter().flatten().collect())
}
