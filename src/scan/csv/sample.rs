//! What the first records of a file show about all of it: row names, the decimal mark, and whether
//! all text is quoted.

use std::collections::HashSet;
use std::ops::Range;

use super::tokenizer::{find_line_end, needs_quotes, skip_line_end, split_record, strip_quotes};
use crate::kernel::csv_index::CsvSyntax;
use crate::scan::dialect::{DecimalMark, Notation, Quoting};
use crate::scan::request::Role;
use crate::scan::tokens::{Token, has_thousands_form, parse_token};

pub const SAMPLE_BYTES: usize = 64 << 10;
const ROW_NAME_SAMPLE_RECORDS: usize = 100;

type Record = Vec<Range<usize>>;

/// The field of a requested column.
#[derive(Clone, Copy)]
pub struct RequestedField {
    pub index: usize,
    pub role: Role,
}

/// The text after the header, up to `SAMPLE_BYTES`.
pub struct Sample {
    text: Vec<u8>,
    syntax: CsvSyntax,
}

impl Sample {
    pub fn new(text: &[u8], delimiter: u8) -> Self {
        let text = text[..text.len().min(SAMPLE_BYTES)].to_vec();
        Self { text, syntax: CsvSyntax { delimiter, has_quotes: true } }
    }

    /// Returns the fields of each complete record. Blank and invalid lines are skipped.
    fn list_records(&self) -> impl Iterator<Item = Record> {
        let (text, mut start) = (&self.text, 0);
        let records = std::iter::from_fn(move || {
            let fields = split_record(text, start, self.syntax).unwrap_or_default();
            let end = fields.last().map_or_else(|| find_line_end(text, start), |field| field.end);
            let is_complete = start < text.len() && end < SAMPLE_BYTES;
            start = skip_line_end(text, end);
            is_complete.then_some(fields)
        });
        records.filter(|fields| fields.iter().any(|field| !field.is_empty()))
    }

    fn read_text(&self, field: &Range<usize>) -> String {
        let text = Quoting::Doubled.unquote(&self.text[field.clone()]).unwrap_or_default();
        String::from_utf8_lossy(&text).into_owned()
    }

    /// Returns whether each record starts with a row name that the header has no field for, as R's
    /// `write.table` writes them: quoted if `are_quoted`, and otherwise the numbers from 1.
    pub fn has_row_names(&self, header_field_count: usize, are_quoted: bool) -> bool {
        let (mut row_names, mut has_last_value) = (HashSet::new(), false);
        let records = self.list_records().take(ROW_NAME_SAMPLE_RECORDS);
        records.zip(1..).all(|(fields, row_number)| {
            let row_name = &self.text[fields[0].clone()];
            has_last_value |= !fields[fields.len() - 1].is_empty();
            fields.len() == header_field_count + 1
                && match are_quoted {
                    true => row_name.starts_with(b"\"") && row_names.insert(row_name),
                    false => row_name == u32::to_string(&row_number).as_bytes(),
                }
        }) && has_last_value
    }

    /// Returns whether the field at `field_index` has numbers and no text, in the records of
    /// `field_count` fields.
    pub fn has_only_numbers(&self, field_index: usize, field_count: usize) -> bool {
        let records = self.list_records().filter(|fields| fields.len() == field_count);
        let tokens = records.map(|fields| parse_token(&self.read_text(&fields[field_index])));
        let mut tokens = tokens.filter(|&token| token != Token::Missing).peekable();
        tokens.peek().is_some() && tokens.all(|token| token != Token::Text)
    }

    /// Returns the notation of the `requested_fields`, from records of `field_count` fields.
    pub fn detect_notation(
        &self,
        field_count: usize,
        requested_fields: &[Option<RequestedField>],
        is_header_quoted: bool,
    ) -> Notation {
        let mut summaries = vec![FieldSummary::default(); field_count];
        let mut has_optional_quotes = is_header_quoted;
        for fields in self.list_records().filter(|fields| fields.len() == field_count) {
            for (field, summary) in fields.into_iter().zip(&mut summaries) {
                let (text, content) = (self.read_text(&field), strip_quotes(&self.text, field));
                let token = parse_token(&text);
                let is_text = token == Token::Text && !has_thousands_form(text.as_bytes(), b',');
                summary.has_integer |= matches!(token, Token::Integer(_));
                summary.has_text |= is_text;
                summary.has_unquoted_text |= is_text && content.is_none();
                summary.decimal_mark = summary.decimal_mark.merge(DecimalMark::from_text(&text));
                has_optional_quotes |= content.is_some_and(|content| {
                    !content.is_empty() && !needs_quotes(content, self.syntax.delimiter)
                });
            }
        }
        let number_fields = requested_fields.iter().flatten().filter(|f| f.role == Role::Number);
        let requested_mark = merge_decimal_marks(number_fields.map(|f| &summaries[f.index]));
        let has_any_comma = matches!(
            merge_decimal_marks(summaries.iter()),
            DecimalMark::Comma | DecimalMark::Ambiguous
        );
        let choose_decimal_mark = |field: &Option<RequestedField>| {
            let Some(summary) = field.map(|field| &summaries[field.index]) else {
                return DecimalMark::Unknown;
            };
            // Locales that group digits with a point delimit fields with a semicolon.
            let may_group_digits = self.syntax.delimiter == b';' && summary.has_integer;
            match (summary.decimal_mark, requested_mark) {
                (DecimalMark::Unknown, DecimalMark::Unknown)
                    if has_any_comma || may_group_digits =>
                {
                    DecimalMark::Ambiguous
                }
                (DecimalMark::Unknown, mark) | (mark, _) => mark,
            }
        };
        let quotes_all_text = |field: &Option<RequestedField>| {
            has_optional_quotes
                && field.is_some_and(|field| !summaries[field.index].has_unquoted_text)
        };
        Notation {
            decimal_marks: requested_fields.iter().map(choose_decimal_mark).collect(),
            quotes_all_text: requested_fields.iter().map(quotes_all_text).collect(),
        }
    }
}

#[derive(Clone, Default)]
struct FieldSummary {
    has_text: bool,
    has_unquoted_text: bool,
    has_integer: bool,
    decimal_mark: DecimalMark,
}

/// Returns the decimal mark of those `summaries` that have no text.
fn merge_decimal_marks<'a>(summaries: impl Iterator<Item = &'a FieldSummary>) -> DecimalMark {
    let numeric_fields = summaries.filter(|summary| !summary.has_text);
    numeric_fields.fold(DecimalMark::Unknown, |mark, summary| mark.merge(summary.decimal_mark))
}
