//! Messages about a place in a file, shown as a compiler shows them.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use podsim_kube::printable;
use podsim_kube::yaml::Place;

use crate::Secrets;

/// How many characters of a long line are shown on either side of the place.
const MARGIN: usize = 100;

/// A file that was read.
#[derive(Debug)]
pub struct SourceFile {
    /// The path, as the user gave it.
    pub path: PathBuf,
    /// All that the file says.
    pub text: String,
    /// What an excerpt must not show.
    pub secrets: SecretPlaces,
}

/// Where a file has the values of Secrets.
#[derive(Debug)]
pub enum SecretPlaces {
    /// At these places.
    At(BTreeSet<Place>),
    /// It speaks of Secrets and could not be parsed.
    Anywhere,
}

impl SourceFile {
    /// Whether the value at `place` may be that of a Secret.
    pub fn is_secret(&self, place: Place) -> bool {
        match &self.secrets {
            SecretPlaces::At(places) => places.contains(&place),
            SecretPlaces::Anywhere => true,
        }
    }

    /// One line, with stars for the values of Secrets.
    fn line(&self, number: u32) -> String {
        let line = self.text.lines().nth((number as usize).saturating_sub(1)).unwrap_or_default();
        let mut line: Vec<_> = line.trim_end().chars().collect();
        match &self.secrets {
            SecretPlaces::At(places) => {
                for place in places.iter().filter(|place| place.line == number) {
                    let width = if place.width == 0 { usize::MAX } else { place.width as usize };
                    let value = line.iter_mut().skip((place.column as usize).saturating_sub(1));
                    value.take(width).for_each(|character| *character = '*');
                }
            }
            SecretPlaces::Anywhere => {
                let key = line.iter().position(|character| *character == ':').unwrap_or(0);
                let words = line[key..].iter_mut().filter(|character| character.is_alphanumeric());
                words.for_each(|character| *character = '*');
            }
        }
        line.into_iter().collect()
    }
}

/// Where something was written. The default is nowhere, for what is built in code.
///
/// All origins are equal, so that scenarios compare by what they say.
#[derive(Clone, Default)]
pub struct Origin(Option<Arc<Location>>);

struct Location {
    source: Arc<SourceFile>,
    place: Place,
    /// What to show in place of the file's line, which quotes the value of a Secret.
    masked_line: Option<String>,
}

impl Location {
    fn line(&self) -> String {
        self.masked_line.clone().unwrap_or_else(|| self.source.line(self.place.line))
    }
}

impl Origin {
    /// A place in a file.
    pub fn new(source: &Arc<SourceFile>, place: Place) -> Self {
        Self(Some(Arc::new(Location { source: source.clone(), place, masked_line: None })))
    }

    /// The file.
    pub fn path(&self) -> Option<&Path> {
        self.0.as_ref().map(|at| at.source.path.as_path())
    }

    /// All that the file says.
    pub fn text(&self) -> &str {
        self.0.as_ref().map_or("", |at| &at.source.text)
    }

    /// The line and column.
    pub fn place(&self) -> Option<Place> {
        self.0.as_ref().map(|at| at.place)
    }

    pub(crate) fn hide(&mut self, secrets: &Secrets) {
        if let Some(at) = &mut self.0 {
            let masked_line = Some(secrets.hide(&at.line()).into_owned());
            *at = Arc::new(Location { source: at.source.clone(), place: at.place, masked_line });
        }
    }
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(at) => write!(f, "{}:{}", at.source.path.display(), at.place.line),
            None => f.write_str("nowhere"),
        }
    }
}

/// Whether a [`Diagnostic`] stops anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The file is wrong, or the run failed.
    Error,
    /// Something deserves a look.
    Warning,
}

/// A mistake, a failure or a warning. It displays without colour, and safely for a terminal.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// Whether it stops anything.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// Where.
    pub origin: Origin,
    /// What to do about it.
    pub help: Option<String>,
}

impl Diagnostic {
    /// An error at `origin`.
    pub fn error(origin: Origin, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), origin, help: None }
    }

    /// A warning at `origin`.
    pub fn warning(origin: Origin, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(origin, message) }
    }

    /// Adds what to do about it.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// The place and the message, without the source.
    pub fn headline(&self) -> String {
        match &self.origin.0 {
            Some(_) => format!("{:?}: {}", self.origin, self.message),
            None => self.message.clone(),
        }
    }

    /// The same with its advice, on one line.
    pub fn line(&self) -> String {
        self.help.iter().fold(self.headline(), |line, help| format!("{line}; {help}"))
    }

    /// Takes the values of `secrets` out of every text.
    pub fn hide(&mut self, secrets: &Secrets) {
        self.origin.hide(secrets);
        self.help.iter_mut().chain([&mut self.message]).for_each(|text| secrets.hide_in(text));
    }

    /// The text with a terminal's colour codes.
    pub fn styled(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        self.render_as(renderer, level)
    }

    pub(crate) fn render_as(&self, renderer: &Renderer, level: Level<'_>) -> String {
        let mut group = Group::with_title(level.primary_title(printable(&self.message)));
        if let Some(at) = &self.origin.0 {
            let (line, span) = excerpt(&at.line(), at.place);
            let snippet = Snippet::source(line)
                .line_start(at.place.line as usize)
                .path(printable(&at.source.path.to_string_lossy()).into_owned())
                .annotation(AnnotationKind::Primary.span(span));
            group = group.element(snippet);
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(printable(help)));
        }
        renderer.render(&[group])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

/// The line that `place` is on, and the bytes of it to underline: to the line's end for a mapping.
fn excerpt(line: &str, place: Place) -> (String, std::ops::Range<usize>) {
    let column = (place.column as usize).saturating_sub(1);
    let skipped = if column > 10 * MARGIN { column - MARGIN } else { 0 };
    let mut characters = line.chars().skip(skipped);
    let mut take =
        |count| printable(&characters.by_ref().take(count).collect::<String>()).into_owned();
    let before = take(column - skipped);
    let marked = take(if place.width == 0 { MARGIN } else { MARGIN.min(place.width as usize) });
    let span = before.len()..before.len() + marked.len();
    (before + &marked + &take(MARGIN), span)
}
