//! Finding where a top-level object ends, without parsing the objects.

use memchr::{memchr2, memrchr_iter};

/// Where a block is in its file.
#[derive(Clone, Copy)]
pub struct BlockPosition {
    pub is_first: bool,
    pub is_last: bool,
}

/// Returns the position after the last complete row object of `text`, which starts between rows.
pub fn find_last_boundary(text: &[u8], is_array: bool, is_first_block: bool) -> Option<usize> {
    let line_boundary = if is_array { None } else { find_line_boundary(text) };
    line_boundary.or_else(|| find_boundary_by_depth(text, usize::from(is_array && is_first_block)))
}

/// A string cannot contain a line end, and nested objects have a comma between them. A line end
/// between `}` and `{` therefore separates two rows.
fn find_line_boundary(text: &[u8]) -> Option<usize> {
    let mut line_ends = memrchr_iter(b'\n', text).take(256);
    line_ends.find(|&end| {
        text[..end].trim_ascii_end().ends_with(b"}")
            && text[end..].trim_ascii_start().starts_with(b"{")
    })
}

/// Follows the brackets and strings of all of `text`. Row objects are at `row_depth`.
fn find_boundary_by_depth(text: &[u8], row_depth: usize) -> Option<usize> {
    let (mut boundary, mut depth, mut position) = (None, 0usize, 0);
    while let Some(&byte) = text.get(position) {
        position += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => {
                depth = depth.saturating_sub(1);
                if byte == b'}' && depth == row_depth {
                    boundary = Some(position);
                }
            }
            b'"' => position = find_string_end(text, position).unwrap_or(text.len()),
            _ => {}
        }
    }
    boundary
}

/// Returns the position after the quote that closes the string whose content starts at `position`.
fn find_string_end(text: &[u8], mut position: usize) -> Option<usize> {
    loop {
        position += memchr2(b'"', b'\\', text.get(position..)?)? + 1;
        if text[position - 1] == b'"' {
            return Some(position);
        }
        position += 1;
    }
}
