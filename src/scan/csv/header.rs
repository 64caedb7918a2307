//! Finding the header of a CSV file, and with it the delimiter.
//!
//! The header is the first of the first 20 lines that has all requested names under some delimiter.

use super::tokenizer::{is_line_end, split_record};
use crate::error::Result;
use crate::scan::request::{FileRequest, ScanRequest, ValueKind};
use crate::scan::syntax::BYTE_ORDER_MARK;
use crate::scan::tokens::Dialect;

const MAX_HEADER_SEARCH_LINES: usize = 20;
const DELIMITERS: [u8; 4] = *b",;\t|";

pub struct Header {
    pub delimiter: u8,
    /// The name of each field, without quotes or surrounding spaces.
    pub names: Vec<String>,
    /// The field of each requested column, or `None` if the hive partition supplies it.
    pub field_indices: Vec<Option<usize>>,
    /// For each first byte, a bit for each length at which a cell could be one of the `names`.
    name_lengths: Box<[u64; 256]>,
}

impl Header {
    /// Returns false only if `cell` is none of the `names`.
    #[inline(always)]
    pub fn may_be_name(&self, cell: &[u8]) -> bool {
        cell.first()
            .is_some_and(|&byte| self.name_lengths[byte as usize] >> (cell.len() % 64) & 1 == 1)
    }
}

/// Returns the name that a header `cell` spells.
pub fn parse_name(cell: &[u8]) -> Result<String> {
    let cell = cell.strip_prefix(BYTE_ORDER_MARK).unwrap_or(cell);
    Ok(String::from_utf8_lossy(&Dialect::Csv.unquote(cell)?).into_owned())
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

/// One line, split at one delimiter.
struct Candidate {
    delimiter: u8,
    names: Vec<String>,
    /// For each requested column, the fields that have its name.
    matches: Vec<Vec<usize>>,
    end: usize,
}

impl Candidate {
    fn count_matches(&self) -> usize {
        self.matches.iter().filter(|fields| !fields.is_empty()).count()
    }

    /// Returns the first requested column that neither this line nor the partition has.
    fn find_absent_column(&self, file: &FileRequest) -> Option<usize> {
        let is_absent =
            |&index: &usize| self.matches[index].is_empty() && file.partition[index].is_none();
        (0..self.matches.len()).find(is_absent)
    }

    fn into_header(self, request: &ScanRequest, file: &FileRequest) -> Result<Header> {
        if let Some(index) = self.matches.iter().position(|fields| fields.len() > 1) {
            return Err(request.columns[index].make_duplicate_column_error(file));
        }
        let mut name_lengths = Box::new([0; 256]);
        for name in self.names.iter().filter(|name| !name.is_empty()) {
            let (byte, len) = (name.as_bytes()[0], name.len());
            let spellings = [
                (byte.to_ascii_lowercase(), len),
                (byte.to_ascii_uppercase(), len),
                (b' ', len + 1),
                (b'"', len + 2),
                (BYTE_ORDER_MARK[0], len + BYTE_ORDER_MARK.len()),
                (BYTE_ORDER_MARK[0], len + BYTE_ORDER_MARK.len() + 2),
            ];
            for (byte, len) in spellings {
                name_lengths[byte as usize] |= 1 << (len % 64);
            }
        }
        let field_indices: Vec<_> =
            self.matches.iter().map(|fields| fields.first().copied()).collect();
        for (column_index, _) in
            field_indices.iter().enumerate().filter(|(_, field)| field.is_some())
        {
            request.record_value_kind(column_index, ValueKind::Column);
        }
        Ok(Header { delimiter: self.delimiter, names: self.names, field_indices, name_lengths })
    }
}

/// Returns the header of `text` and the position where it ends, or `None` if more text is needed.
pub fn find_header(
    request: &ScanRequest,
    file: &FileRequest,
    text: &[u8],
    is_whole_file: bool,
) -> Result<Option<(Header, usize)>> {
    let (mut closest, mut start) = (None::<Candidate>, 0);
    for _ in 0..MAX_HEADER_SEARCH_LINES {
        let line_end =
            text[start..].iter().position(|&byte| is_line_end(byte)).map(|len| start + len);
        let line = &text[start..line_end.unwrap_or(text.len())];
        let mut best = None::<Candidate>;
        for delimiter in DELIMITERS.into_iter().filter(|&byte| byte == b',' || line.contains(&byte))
        {
            let Ok(fields) = split_record(text, start, delimiter) else { continue };
            let names: Vec<_> = fields
                .iter()
                .map(|field| parse_name(&text[field.clone()]))
                .collect::<Result<_>>()?;
            let matches =
                request.columns.iter().map(|column| match_name(&names, &column.name)).collect();
            let candidate =
                Candidate { delimiter, names, matches, end: fields[fields.len() - 1].end };
            best = choose_better_candidate(best, candidate);
        }
        if !is_whole_file
            && best
                .as_ref()
                .map_or(line_end, |best| Some(best.end))
                .is_none_or(|end| end + 1 >= text.len())
        {
            return Ok(None);
        }
        match best {
            Some(best) if best.count_matches() > 0 && best.find_absent_column(file).is_none() => {
                let end = best.end;
                return Ok(Some((best.into_header(request, file)?, end)));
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
        let Some(line_end) = line_end else { break };
        start = line_end + 1 + usize::from(text[line_end..].starts_with(b"\r\n"));
    }
    let absent_column = closest.as_ref().and_then(|closest| closest.find_absent_column(file));
    let names = closest.map(|closest| closest.names).unwrap_or_default();
    if names.iter().any(|name| name.contains(['\0', char::REPLACEMENT_CHARACTER])) {
        return Err(file.make_error("the header is not valid UTF-8", "save the file as UTF-8"));
    }
    Err(request.columns[absent_column.unwrap_or(0)].make_absent_column_error(file, &names))
}

/// Returns the way to split a line that has more requested names, or else more fields.
fn choose_better_candidate(best: Option<Candidate>, candidate: Candidate) -> Option<Candidate> {
    let rank = |candidate: &Candidate| (candidate.count_matches(), candidate.names.len());
    Some(best.filter(|best| rank(best) >= rank(&candidate)).unwrap_or(candidate))
}
