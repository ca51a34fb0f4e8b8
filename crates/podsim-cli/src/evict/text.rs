//! The findings, for a person.

use std::fmt::{self, Display, Formatter};

use podsim_evict::Choice;
use podsim_kube::printable;

use super::findings::{Aftermath, Evicted, Findings, Load, Replacement, Verdict};

fn line(f: &mut Formatter<'_>, text: &str) -> fmt::Result {
    writeln!(f, "{}", printable(text))
}

fn choice(f: &mut Formatter<'_>, pod: &Choice) -> fmt::Result {
    let node = pod.node.as_deref().unwrap_or("no node");
    line(f, &format!("  {}/{} on {node}", pod.namespace, pod.name))?;
    line(f, &format!("    {} in {}: {}", pod.strategy, pod.profile, pod.reason))
}

impl Display for Findings {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let over_time = self.aftermath.is_some();
        for cycle in self.evicted.chunk_by(|a, b| a.cycle == b.cycle) {
            if over_time {
                writeln!(f, "Evicted in cycle {}", cycle[0].cycle)?;
            } else {
                writeln!(f, "Evicted")?;
            }
            cycle.iter().try_for_each(|evicted| evicted.write(f, over_time))?;
            writeln!(f)?;
        }
        if !self.spared.is_empty() {
            writeln!(f, "Spared{}", if over_time { " in the last cycle" } else { "" })?;
            for stays in &self.spared {
                choice(f, &stays.choice)?;
                line(f, &format!("    but {}", stays.because))?;
            }
            writeln!(f)?;
        }
        self.notes
            .iter()
            .try_for_each(|note| line(f, &format!("{}: {}", note.subject, note.text)))?;
        if let Some(aftermath) = &self.aftermath {
            aftermath.write(f)?;
        }
        write!(f, "{} evicted, {} spared.", self.evicted.len(), self.spared.len())?;
        let Some(Aftermath { verdict, cycles, .. }) = &self.aftermath else { return Ok(()) };
        match (verdict, self.evicted.last()) {
            (_, None) => Ok(()),
            (Verdict::Settles, Some(last)) => {
                write!(f, " The policy settles after cycle {}.", last.cycle)
            }
            (Verdict::Churns, _) => write!(
                f,
                " The policy does not settle: it evicts replacements too, and is still at it in cycle {cycles}."
            ),
            (Verdict::Undecided, _) => {
                write!(f, " It is still evicting; run more cycles to see if it settles.")
            }
        }
    }
}

impl Evicted {
    fn write(&self, f: &mut Formatter<'_>, over_time: bool) -> fmt::Result {
        choice(f, &self.choice)?;
        match &self.replacement {
            Some(Replacement { name, node: Some(node) }) => {
                line(f, &format!("    replaced by {name} on {node}"))
            }
            Some(Replacement { name, node: None }) => {
                line(f, &format!("    replaced by {name}, which is Pending"))
            }
            None if over_time => line(f, "    not replaced within the interval"),
            None => Ok(()),
        }
    }
}

impl Aftermath {
    fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = self.nodes.iter().map(|node| node.name.len()).max().unwrap_or(0).min(253);
        writeln!(f, "Requests, before and after")?;
        for node in &self.nodes {
            let (Load { cpu_percent: cpu, memory_percent: memory, pods }, after) =
                (node.before, node.after);
            let cpu = format!("cpu {cpu:3}% -> {:3}%", after.cpu_percent);
            let memory = format!("memory {memory:3}% -> {:3}%", after.memory_percent);
            line(
                f,
                &format!(
                    "  {:width$}   {cpu}   {memory}   pods {pods} -> {}",
                    node.name, after.pods
                ),
            )?;
        }
        if !self.pending.is_empty() {
            writeln!(f, "\nPending")?;
        }
        for pod in &self.pending {
            line(f, &format!("  {}/{}: {}", pod.namespace, pod.name, pod.because))?;
        }
        writeln!(f)
    }
}
