//! Reads CSV, and shares its rows out.

use csv::{ByteRecord, ReaderBuilder, WriterBuilder};

use super::packing;
use crate::{FieldError, Spec};

const HINT: &str = "if its fields are separated by another character, set spec.csv.delimiter";

/// The rows of a test's data, each written anew as one CSV line.
pub(super) struct Rows {
    text: Vec<u8>,
    /// Where each row starts in `text`, and where the last one ends. A header comes before them.
    bounds: Vec<usize>,
}

impl Rows {
    pub fn read(spec: &Spec) -> Result<Self, FieldError> {
        let delimiter = match u8::try_from(spec.csv.delimiter.unwrap_or(',')) {
            Ok(byte) if byte.is_ascii() && !b"\"\r\n".contains(&byte) => byte,
            _ => {
                let problem = "it must be one ASCII character, and no quote or line end";
                return Err(FieldError::new("spec.csv.delimiter", problem));
            }
        };
        let rows = packing::unpack(&spec.test_data).and_then(|csv| Self::parse(&csv, delimiter));
        let mut rows = rows.map_err(|problem| FieldError::new("spec.testData", problem))?;
        if spec.csv.repeat_header && rows.len() > 0 {
            rows.bounds.remove(0);
        }
        Ok(rows)
    }

    fn parse(csv: &[u8], delimiter: u8) -> Result<Self, String> {
        if csv.contains(&0) {
            return Err("it is UTF-16, or no text at all; save it as CSV in UTF-8".to_owned());
        }
        let csv = csv.strip_prefix("\u{feff}".as_bytes()).unwrap_or(csv);
        let mut reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .from_reader(csv);
        let mut writer = WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        let (mut row, mut rest, mut width, mut bounds) = (ByteRecord::new(), csv, None, vec![0]);
        while reader.read_byte_record(&mut row).map_err(|error| error.to_string())? {
            let start = &rest[rest.iter().take_while(|byte| b"\r\n".contains(byte)).count()..];
            let line = || line_at(&csv[..csv.len() - start.len()]);
            rest = past(start, &row, delimiter).ok_or_else(|| {
                format!("line {} has a quote that is misplaced or not closed; {HINT}", line())
            })?;
            if row.len() == 1 && width > Some(1) && row.as_slice().trim_ascii().is_empty() {
                continue;
            }
            let (found, width) = (row.len(), *width.get_or_insert(row.len()));
            if found != width {
                let widths = format!("{found} fields where the first row has {width}");
                return Err(format!("line {} has {widths}; {HINT}", line()));
            }
            let written = writer.write_byte_record(&row).and_then(|()| Ok(writer.flush()?));
            written.map_err(|error| error.to_string())?;
            bounds.push(writer.get_ref().len());
        }
        Ok(Self { text: writer.into_inner().map_err(|error| error.to_string())?, bounds })
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// A file for each worker, in order. The first ones get a row more where it does not go evenly.
    pub fn split(&self, workers: usize) -> impl Iterator<Item = Vec<u8>> {
        let (each, remainder) = (self.len() / workers, self.len() % workers);
        let start = move |worker: usize| self.bounds[worker * each + worker.min(remainder)];
        let header = &self.text[..start(0)];
        (0..workers).map(move |at| [header, &self.text[start(at)..start(at + 1)]].concat())
    }
}

/// What follows `row` in `text`, if `text` spells it by the rules.
///
/// The reader forgives any quote, so one that is not closed would swallow the rows after it.
fn past<'a>(mut text: &'a [u8], row: &ByteRecord, delimiter: u8) -> Option<&'a [u8]> {
    for (index, field) in row.iter().enumerate() {
        if index > 0 {
            text = text.strip_prefix(&[delimiter])?;
        }
        text = match text.strip_prefix(b"\"") {
            None if field.contains(&b'"') => return None,
            None => text.strip_prefix(field)?,
            Some(quoted) => {
                let mut pieces = field.split(|byte| *byte == b'"');
                let first = quoted.strip_prefix(pieces.next()?)?;
                let last = pieces.try_fold(first, |text, piece| {
                    text.strip_prefix(b"\"\"")?.strip_prefix(piece)
                })?;
                last.strip_prefix(b"\"")?
            }
        };
    }
    Some(text)
}

/// The number of the line that follows `before`, whichever way lines end.
fn line_at(before: &[u8]) -> usize {
    let count = |end: u8| before.iter().filter(|byte| **byte == end).count();
    1 + count(b'\n').max(count(b'\r'))
}
