//! Other programs: kept running, or run to their end and measured.

use std::{
    fs,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::Result;

/// It is killed when this is dropped.
pub struct Process(Child);

pub struct Usage {
    pub time: Duration,
    pub peak_mebibytes: f64,
}

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn();
        let program = command.get_program().display();
        Ok(Self(child.map_err(|error| format!("cannot start {program}: {error}"))?))
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }

    /// The highest resident size so far, which only Linux tells.
    fn peak_mebibytes(&self) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).ok()?;
        let size = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(size.trim().strip_suffix(" kB")?.parse::<f64>().ok()? / 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn run(command: &mut Command) -> Result<Usage> {
    let (start, mut process, mut peak) = (Instant::now(), Process::start(command)?, None);
    while !process.has_ended() {
        peak = process.peak_mebibytes().or(peak);
        thread::sleep(Duration::from_millis(10));
    }
    if !process.0.wait()?.success() {
        return Err(format!("{command:?} failed").into());
    }
    Ok(Usage { time: start.elapsed(), peak_mebibytes: peak.ok_or("memory is read from /proc")? })
}

/// What it prints, and the processor time of it and of all processes that it waits for.
pub fn output_and_processor_time(command: &mut Command) -> Result<(String, Duration)> {
    let before = time_of_ended_children()?;
    let output = command.output()?;
    let said = String::from_utf8([output.stdout, output.stderr].concat())?;
    if !output.status.success() {
        return Err(format!("{command:?} failed:\n{said}").into());
    }
    Ok((said, time_of_ended_children()? - before))
}

/// `cutime` and `cstime`, which Linux counts in hundredths of a second.
fn time_of_ended_children() -> Result<Duration> {
    let status = fs::read_to_string("/proc/self/stat")?;
    let (_, after_the_name) = status.rsplit_once(')').ok_or("/proc/self/stat has no name")?;
    let ticks = after_the_name.split_whitespace().skip(13).take(2).map(str::parse::<u64>);
    Ok(Duration::from_millis(10 * ticks.sum::<std::result::Result<u64, _>>()?))
}
