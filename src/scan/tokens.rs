//! Typing text: what one cell spells. Labels, keys, ids and numbers all start from `parse_token`.

/// What programs write for a missing number. Among strings these are labels: NA is Namibia.
const MISSING_TOKENS: [&str; 10] =
    ["", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n"];
pub const MAX_MISSING_TOKEN_BYTES: usize = 4;

/// What databases and spreadsheets write for a missing value, and no class or id is named.
pub const MISSING_MARKERS: [&str; 2] = ["\\N", "#N/A"];

/// What the text of a cell spells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    Missing,
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Text,
}

/// Classifies `text`. These are text, not numbers: digits with a leading zero, such as a postcode;
/// `1,000`, in which the comma could be a decimal mark or a thousands separator; `1E3`, which is a
/// product code more often than a number; and an integer of more than 128 bits.
pub fn parse_token(text: &str) -> Token {
    if text.len() <= 5 {
        if MISSING_TOKENS.iter().any(|token| token.eq_ignore_ascii_case(text)) {
            return Token::Missing;
        } else if let Ok(value) = text.to_ascii_lowercase().parse() {
            return Token::Boolean(value);
        }
    }
    let unsigned = text.strip_prefix(['+', '-', '\u{2212}']).unwrap_or(text);
    let is_negative = text.starts_with(['-', '\u{2212}']);
    match unsigned.as_bytes() {
        [b'0', b'0'..=b'9', ..] => return Token::Text,
        [b'0'..=b'9' | b'.' | b',' | b'i' | b'I', ..]
            if !has_thousands_form(unsigned.as_bytes(), b',') => {}
        _ => return Token::Text,
    }
    if let Ok(value) = unsigned.parse::<i128>() {
        return Token::Integer(if is_negative { -value } else { value });
    } else if unsigned.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'e' | b'E')) {
        return Token::Text;
    }
    match fast_float2::parse::<f64, _>(unsigned.replacen(',', ".", 1)) {
        Ok(value) => Token::Float(if is_negative { -value } else { value }),
        Err(_) => Token::Text,
    }
}

/// Same as `parse_token`, for a key or an id, which must stay distinct from its neighbors. It is a
/// number only as programs print that number, so that `1.10` is not `1.1` and `+44` is not `44`.
/// A whole number such as `7.0` or `1e+05` is an `Integer`.
pub fn parse_identifier(text: &str) -> Token {
    let token = parse_token(text);
    match token {
        Token::Integer(_) if text.starts_with('+') => Token::Text,
        Token::Float(value) if value.is_finite() => match parse_whole_float(text, value) {
            Some(integer) => Token::Integer(integer),
            None if count_significant_digits(text)
                == count_significant_digits(&format!("{value:e}"))
                && value.fract() != 0.0 =>
            {
                token
            }
            None => Token::Text,
        },
        _ => token,
    }
}

/// Returns the integer that `text` spells, if it does. `value` is the nearest float.
pub fn parse_whole_float(text: &str, value: f64) -> Option<i128> {
    // Parsed as a float, 9007199254740993.0 would become its neighbor.
    let digits = text.trim_end_matches('0').strip_suffix(['.', ',']);
    digits
        .and_then(|digits| digits.parse().ok())
        .or_else(|| (value.fract() == 0.0 && value.abs() <= 2f64.powi(53)).then_some(value as i128))
}

pub fn count_significant_digits(number: &str) -> usize {
    let mantissa = number.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    mantissa.filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0').count()
}

/// Returns whether `text` is one to three digits, then `mark`, then three digits.
#[inline]
pub fn has_thousands_form(text: &[u8], mark: u8) -> bool {
    match text.strip_prefix(b"-").unwrap_or(text) {
        [b'1'..=b'9', leading @ .., middle, a, b, c] if *middle == mark && leading.len() < 3 => {
            leading.iter().chain([a, b, c]).all(u8::is_ascii_digit)
        }
        _ => false,
    }
}
