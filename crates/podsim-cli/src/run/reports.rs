//! The results so far, and the files that tell of them.
//!
//! The files are written as the run starts, with every scenario unfinished. So no way of ending
//! leaves those of an earlier run to be taken for this one's.

use std::{error::Error, io, path::Path};

use podsim_scenario::page;

use super::{Args, Ran, Verdict, json, junit, results};
use crate::{
    outcome::Outcome,
    output::{self, Kind, Output},
    terminal::{self, Format},
};

pub struct Reports {
    pub trace: Option<Output>,
    junit: Option<Output>,
    html: Option<Output>,
    format: Format,
    pub runs: Vec<Ran>,
    /// Those that are about no one scenario.
    pub warnings: Vec<String>,
}

impl Reports {
    pub fn open(args: &Args) -> Result<Self, output::Error> {
        let paths = args.input.paths.iter().map(|path| &**path);
        let inputs: Vec<_> =
            paths.clone().chain(args.program.command.iter().map(Path::new)).collect();
        let open = |kind, path: &Option<_>| {
            path.as_deref().map(|it| Output::open(kind, it, &inputs)).transpose()
        };
        let (trace, junit, html) = (
            open(Kind::Trace, &args.trace)?,
            open(Kind::Junit, &args.junit)?,
            open(Kind::Page, &args.html)?,
        );
        for (one, other) in [(&trace, &junit), (&trace, &html), (&junit, &html)] {
            one.iter().zip(other).try_for_each(|(one, other)| one.keep_apart_from(other))?;
        }
        let runs = paths.map(|path| Ran::not_at_all(path, Verdict::Unfinished)).collect();
        let reports = Self { trace, junit, html, format: args.output, runs, warnings: Vec::new() };
        reports.write(|output| !output.is_stream())?;
        Ok(reports)
    }

    /// Writes the files, prints the last of the output, and says how the command ends.
    pub fn conclude(&self) -> Result<Outcome, Box<dyn Error>> {
        let count =
            |is_it: fn(&Verdict) -> bool| self.runs.iter().filter(|it| is_it(&it.verdict)).count();
        let counts = Counts {
            passed: count(|it| *it == Verdict::Passed),
            failed: count(|it| matches!(it, Verdict::Failed(_))),
            skipped: count(|it| *it == Verdict::Skipped),
            invalid: count(|it| matches!(it, Verdict::Invalid(_))),
            unfinished: count(|it| *it == Verdict::Unfinished),
        };
        let written = self.write(|_| true);
        match self.format {
            Format::Json => {
                terminal::print_json(&json::render(&self.runs, &counts, &self.warnings))?
            }
            Format::Text if counts.invalid + counts.unfinished > 0 => {}
            Format::Text => results::summary(counts.passed, counts.failed, counts.skipped),
        }
        written?;
        Ok(match counts {
            Counts { invalid: 1.., .. } => Outcome::WrongInput,
            Counts { failed: 0, unfinished: 0, .. } => Outcome::Held,
            Counts { .. } => Outcome::Failed,
        })
    }

    fn write(&self, is_due: fn(&&Output) -> bool) -> Result<(), output::Error> {
        let fill = |output: &Output, text: io::Result<String>| {
            output.write(text.map_err(|cause| output.failed(cause))?.as_bytes())
        };
        if let Some(junit) = self.junit.as_ref().filter(is_due) {
            fill(junit, junit::render(&self.runs, &self.warnings).map_err(io::Error::other))?;
        }
        if let Some(html) = self.html.as_ref().filter(is_due) {
            let runs = self.runs.iter().filter(|it| it.verdict != Verdict::Skipped);
            fill(html, page::render(runs.map(Ran::shown)).map_err(io::Error::other))?;
        }
        Ok(())
    }
}

#[derive(serde::Serialize)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub invalid: usize,
    pub unfinished: usize,
}
