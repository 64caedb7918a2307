//! Finding the header of a CSV file, and with it the delimiter.
//!
//! The header is the first of the first 20 lines that has all requested names under some delimiter.

use std::ops::Range;
use std::sync::LazyLock;

use super::sample::{RequestedField, SAMPLE_BYTES, Sample};
use super::tokenizer::{find_line_end, skip_line_end, split_record};
use crate::error::Result;
use crate::kernel::csv_index::CsvSyntax;
use crate::scan::dialect::{LazyNotation, Quoting};
use crate::scan::request::{FileRequest, Role, ScanRequest, ValueKind};
use crate::scan::syntax::BYTE_ORDER_MARK;
use crate::scan::tokens::{Token, parse_token};

const MAX_HEADER_SEARCH_LINES: usize = 20;
/// The header must end within this many bytes of the start of the file.
const MAX_HEADER_BYTES: usize = 4 << 20;
const DELIMITERS: [u8; 5] = *b",;\t| ";
pub const PADDED_COLUMNS_REMEDY: &str = "separate the fields of the header and of each row with \
    commas, as in np.savetxt(..., delimiter=',', header='a,b')";

pub struct Header {
    pub delimiter: u8,
    /// The name of each field, without quotes or surrounding spaces.
    pub names: Vec<String>,
    /// The field of each requested column, or `None` if the file does not store it.
    pub field_indices: Vec<Option<usize>>,
    pub is_quoted: bool,
    /// Whether the file is a Markdown table, which has a line of dashes below each header.
    pub is_markdown: bool,
    /// Whether a row can have the requested names as its values.
    pub names_are_values: bool,
    pub notation: LazyNotation,
    /// For each first byte, a bit for each length at which a cell could be one of the `names`.
    name_lengths: Box<[u64; 256]>,
}

impl Header {
    pub fn get_syntax(&self, quoting: Quoting) -> CsvSyntax {
        CsvSyntax { delimiter: self.delimiter, has_quotes: quoting != Quoting::None }
    }

    /// Returns false only if a line that has `cell` is no header.
    #[inline(always)]
    pub fn may_be_name(&self, cell: &[u8]) -> bool {
        cell.first()
            .is_some_and(|&byte| self.name_lengths[byte as usize] >> (cell.len() % 64) & 1 == 1)
    }
}

fn index_name_lengths(names: &[String]) -> Box<[u64; 256]> {
    let mut name_lengths = Box::new([0; 256]);
    for name in names.iter().filter(|name| !name.is_empty()) {
        let (byte, len) = (name.as_bytes()[0], name.len());
        let variants = [
            (byte.to_ascii_lowercase(), len),
            (byte.to_ascii_uppercase(), len),
            (b' ', len + 1),
            (b'"', len + 2),
            (b'#', len + 2),
            (BYTE_ORDER_MARK[0], len + BYTE_ORDER_MARK.len()),
            (BYTE_ORDER_MARK[0], len + BYTE_ORDER_MARK.len() + 2),
        ];
        for (byte, len) in variants {
            name_lengths[byte as usize] |= 1 << (len % 64);
        }
    }
    name_lengths
}

/// Returns the name in a header `cell`.
pub fn parse_name(cell: &[u8]) -> Result<String> {
    let cell = cell.strip_prefix(BYTE_ORDER_MARK).unwrap_or(cell);
    Ok(String::from_utf8_lossy(Quoting::Doubled.unquote(cell)?.trim_ascii()).into_owned())
}

/// Returns the indices of the `names` that equal `name`, or else that differ only in case.
pub fn match_name(names: &[String], name: &str) -> Vec<usize> {
    let find = |is_match: &dyn Fn(&String) -> bool| -> Vec<_> {
        (0..names.len()).filter(|&index| is_match(&names[index])).collect()
    };
    match find(&|candidate| candidate == name.trim()) {
        exact if exact.is_empty() => {
            let lowercase = name.trim().to_lowercase();
            find(&|candidate| candidate.to_lowercase() == lowercase)
        }
        exact => exact,
    }
}

fn is_number(text: &str) -> bool {
    matches!(parse_token(text), Token::Integer(_) | Token::Float(_))
}

/// Returns whether `line` is the `|---|:-:|` below the header of a Markdown table.
pub fn is_markdown_separator(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    // Without the outer bars, `-|-` is a row of two labels.
    let min_dash_count = if line.starts_with(b"|") && line.ends_with(b"|") { 1 } else { 2 };
    let line = line.strip_prefix(b"|").unwrap_or(line);
    line.strip_suffix(b"|").unwrap_or(line).split(|&byte| byte == b'|').all(|cell| {
        cell.iter().all(|byte| b"-: ".contains(byte)) && count_bytes(cell, b'-') >= min_dash_count
    })
}

fn count_bytes(text: &[u8], byte: u8) -> usize {
    memchr::memchr_iter(byte, text).count()
}

/// One line, split at one delimiter.
struct Candidate {
    delimiter: u8,
    names: Vec<String>,
    /// For each requested column, the fields that have its name.
    matches: Vec<Vec<usize>>,
    is_quoted: bool,
    end: usize,
}

impl Candidate {
    fn new(request: &ScanRequest, text: &[u8], start: usize, delimiter: u8) -> Option<Self> {
        let fields = split_record(text, start, CsvSyntax { delimiter, has_quotes: true }).ok()?;
        let is_quoted = fields.iter().all(|field| field.is_empty() || text[field.start] == b'"');
        let end = fields[fields.len() - 1].end;
        let names: Vec<_> =
            fields.into_iter().map(|field| parse_name(&text[field]).ok()).collect::<Option<_>>()?;
        let matches = request.columns.iter().map(|column| match_name(&names, &column.name));
        Some(Self { delimiter, matches: matches.collect(), names, is_quoted, end })
    }

    fn count_matches(&self) -> usize {
        self.matches.iter().filter(|fields| !fields.is_empty()).count()
    }

    /// Returns the first required column that neither this line nor the partition has.
    fn find_absent_column(&self, request: &ScanRequest, file: &FileRequest) -> Option<usize> {
        (0..self.matches.len())
            .find(|&index| self.matches[index].is_empty() && request.requires_column(file, index))
    }

    /// Rejects a name that matches several fields, and a field that matches two different names.
    fn validate_matches(&self, request: &ScanRequest, file: &FileRequest) -> Result<()> {
        for (index, (column, fields)) in request.columns.iter().zip(&self.matches).enumerate() {
            if fields.len() > 1 {
                return Err(column.make_duplicate_column_error(file));
            }
            let mut earlier = request.columns[..index].iter().zip(&self.matches);
            if let Some((other, _)) = earlier.find(|&(other, other_fields)| {
                other.name != column.name && !fields.is_empty() && other_fields == fields
            }) {
                let problem = format!("{other} and {column} are the same column");
                return Err(file.make_error(problem, "name two different columns"));
            }
        }
        Ok(())
    }

    /// Returns whether the `line` of `text`, which is above this header, could be a row. `sample`
    /// has the rows below the header.
    fn could_be_row(&self, text: &[u8], line: &Range<usize>, sample: &Sample) -> Result<bool> {
        let syntax = CsvSyntax { delimiter: self.delimiter, has_quotes: true };
        let fields = split_record(text, line.start, syntax).unwrap_or_default();
        if fields.len() != self.names.len() || text[line.clone()].starts_with(b"#") {
            return Ok(false);
        }
        let cells =
            self.matches.iter().flatten().map(|&field| parse_name(&text[fields[field].clone()]));
        let cells = cells.collect::<Result<Vec<_>>>()?;
        let is_title = |(cell, &field): (&String, &usize)| {
            parse_token(cell) == Token::Text && sample.has_only_numbers(field, fields.len())
        };
        Ok(cells.iter().any(|cell| is_number(cell))
            || (cells.iter().all(|cell| !cell.is_empty())
                && !cells.iter().zip(self.matches.iter().flatten()).any(is_title)))
    }

    /// Returns the position in `text` of the line after this header, and after any Markdown
    /// separator below it; and whether there is one.
    fn find_first_row(&self, text: &[u8]) -> (usize, bool) {
        let start = skip_line_end(text, self.end);
        let end = find_line_end(text, start);
        let is_markdown = self.delimiter == b'|' && is_markdown_separator(&text[start..end]);
        (if is_markdown { skip_line_end(text, end) } else { start }, is_markdown)
    }

    fn into_header(mut self, request: &ScanRequest, sample: Sample, is_markdown: bool) -> Header {
        let has_role = |field: usize, roles: &[Role]| {
            let mut columns = request.columns.iter().zip(&self.matches);
            columns.any(|(column, fields)| roles.contains(&column.role) && fields[..] == [field])
        };
        let is_value = |field: usize| {
            is_number(&self.names[field])
                || (request.types.names_are_labels && has_role(field, &[Role::Label]))
        };
        let names_are_values = self.matches.iter().flatten().all(|&field| is_value(field));
        // If a row can equal the whole header, no line is skipped as a repeated header.
        let may_equal_row = (0..self.names.len()).all(is_value);
        // The numbers from 1 could also be an id column, if the header lacks its last name.
        let may_have_row_names =
            self.is_quoted || self.delimiter == b' ' || has_role(0, &[Role::Label, Role::Number]);
        let has_row_names =
            may_have_row_names && sample.has_row_names(self.names.len(), self.is_quoted);
        if has_row_names {
            self.names.insert(0, String::new());
        }
        let get_field = |fields: &Vec<usize>| Some(fields.first()? + usize::from(has_row_names));
        let field_indices: Vec<_> = self.matches.iter().map(get_field).collect();
        for column_index in (0..field_indices.len()).filter(|&i| field_indices[i].is_some()) {
            request.record_value_kind(column_index, ValueKind::Column);
        }
        let field_count = self.names.len();
        let requested_fields: Vec<_> = (field_indices.iter().zip(&request.columns))
            .map(|(&index, column)| Some(RequestedField { index: index?, role: column.role }))
            .collect();
        Header {
            delimiter: self.delimiter,
            field_indices,
            is_quoted: self.is_quoted,
            is_markdown,
            names_are_values,
            notation: LazyLock::new(Box::new(move || {
                sample.detect_notation(field_count, &requested_fields, self.is_quoted)
            })),
            name_lengths: match may_equal_row {
                true => index_name_lengths(&[]),
                false if is_markdown => Box::new([u64::MAX; 256]),
                false => index_name_lengths(&self.names),
            },
            names: self.names,
        }
    }
}

/// Returns the header of `text` and the position of the first row, or `None` if more text is needed.
pub fn find_header(
    request: &ScanRequest,
    file: &FileRequest,
    text: &[u8],
    is_whole_file: bool,
) -> Result<Option<(Header, usize)>> {
    let (mut closest, mut skipped_lines, mut start) = (None::<Candidate>, Vec::new(), 0);
    while skipped_lines.len() < MAX_HEADER_SEARCH_LINES {
        let line = start..find_line_end(text, start);
        if line.end > MAX_HEADER_BYTES {
            let problem = "the header does not end within the limit of 4 MiB";
            return Err(file.make_error(problem, "check that the file is CSV, with line ends"));
        }
        let needs_more_text = |end: usize| !is_whole_file && end + SAMPLE_BYTES + 2 > text.len();
        if needs_more_text(line.end) {
            return Ok(None);
        }
        match split_line(request, text, line.clone()) {
            Some(best) if needs_more_text(best.end) => return Ok(None),
            Some(best)
                if best.count_matches() > 0 && best.find_absent_column(request, file).is_none() =>
            {
                best.validate_matches(request, file)?;
                let (rows_start, is_markdown) = best.find_first_row(text);
                let sample = Sample::new(&text[rows_start..], best.delimiter);
                for (line_index, line) in skipped_lines.iter().enumerate() {
                    if best.could_be_row(text, line, &sample)? {
                        let problem = format!(
                            "line {}: a row of data is above the header, which is line {}",
                            line_index + 1,
                            skipped_lines.len() + 1
                        );
                        let remedy = "make the header the first line, or start each title with #";
                        return Err(file.make_error(problem, remedy));
                    }
                }
                return Ok(Some((best.into_header(request, sample, is_markdown), rows_start)));
            }
            // Among lines with equally many matches, the first one that has several fields.
            Some(best)
                if closest.as_ref().is_none_or(|closest| {
                    (best.count_matches(), best.names.len() > 1)
                        > (closest.count_matches(), closest.names.len() > 1)
                }) =>
            {
                closest = Some(best)
            }
            _ => {}
        }
        if line.end == text.len() {
            break;
        }
        start = skip_line_end(text, line.end);
        skipped_lines.push(line);
    }
    let has_names_between_spaces = |line: &Range<usize>| {
        Candidate::new(request, text, line.start, b' ').is_some_and(|candidate| {
            candidate.count_matches() > 0 && candidate.find_absent_column(request, file).is_none()
        })
    };
    if closest.as_ref().is_none_or(|closest| closest.count_matches() == 0)
        && let Some(line_index) = skipped_lines.iter().position(has_names_between_spaces)
    {
        let problem = format!(
            "line {}: spaces separate the column names, but the columns are padded or the rows \
             have another delimiter",
            line_index + 1
        );
        return Err(file.make_error(problem, PADDED_COLUMNS_REMEDY));
    }
    let absent_column =
        closest.as_ref().and_then(|closest| closest.find_absent_column(request, file));
    let names = closest.map(|closest| closest.names).unwrap_or_default();
    if names.iter().any(|name| name.contains(['\0', char::REPLACEMENT_CHARACTER])) {
        return Err(file.make_error("the header is not valid UTF-8", "save the file as UTF-8"));
    }
    Err(request.columns[absent_column.unwrap_or(0)].make_absent_column_error(file, &names))
}

/// Returns the way to split `line` that has the most requested names, or else the most fields.
fn split_line(request: &ScanRequest, text: &[u8], line: Range<usize>) -> Option<Candidate> {
    let cells = &text[line.clone()];
    // numpy's `savetxt` writes `# ` before the header. It and R separate fields by spaces.
    let comment_len = if cells.starts_with(b"# ") { 2 } else { 0 };
    let next_start = skip_line_end(text, line.end);
    let next_line = &text[next_start..find_line_end(text, next_start)];
    let [space_count, next_space_count] = [cells, next_line].map(|line| count_bytes(line, b' '));
    let has_quoted_names = cells.windows(3).any(|bytes| bytes == b"\" \"");
    let has_only_spaces =
        |line: &[u8]| !line.iter().any(|byte| *byte != b' ' && DELIMITERS.contains(byte));
    let is_possible = |&delimiter: &u8| match delimiter {
        b',' => true,
        b' ' if comment_len > 0 => space_count == 1 + next_space_count || next_line.is_empty(),
        b' ' if has_quoted_names => true,
        // A row may start with a row name.
        b' ' => {
            has_only_spaces(cells)
                && has_only_spaces(next_line)
                && ([space_count, space_count + 1].contains(&next_space_count)
                    || next_start == text.len())
        }
        _ => cells.contains(&delimiter),
    };
    let starts = [line.start + comment_len, line.start].into_iter().take(1 + comment_len / 2);
    let candidates = starts.flat_map(|start| {
        let delimiters = DELIMITERS.into_iter().filter(is_possible);
        delimiters.filter_map(move |delimiter| Candidate::new(request, text, start, delimiter))
    });
    // One match among words could be part of a name, such as `model prediction`.
    let is_conclusive = |candidate: &Candidate| {
        candidate.delimiter != b' '
            || comment_len > 0
            || has_quoted_names
            || candidate.count_matches() > 1
    };
    candidates.filter(is_conclusive).min_by_key(|candidate| {
        let field_count = if candidate.delimiter == b' ' { 0 } else { candidate.names.len() };
        std::cmp::Reverse((candidate.count_matches(), field_count))
    })
}
