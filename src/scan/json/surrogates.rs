//! Lone surrogates, which Python and JavaScript write for text that was cut inside an emoji.

const ESCAPE_BYTES: usize = 6;

/// Overwrites each escape of a lone surrogate, such as `\ud83d`, with bytes that are not UTF-8. The
/// parser can skip those, so they are an error only in a requested column. Returns whether any
/// escape was overwritten.
pub fn invalidate_lone_surrogates(text: &mut [u8]) -> bool {
    let (mut position, mut has_changed) = (0, false);
    while let Some(offset) = text.get(position..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        position += offset;
        position += match [position, position + ESCAPE_BYTES].map(|at| read_escape(text, at)) {
            [Some(0xd800..0xdc00), Some(0xdc00..0xe000)] => 2 * ESCAPE_BYTES,
            [Some(0xd800..0xe000), _] => {
                text[position..][..ESCAPE_BYTES].fill(0xff);
                has_changed = true;
                ESCAPE_BYTES
            }
            _ => 2,
        };
    }
    has_changed
}

/// Returns the code unit of the `\u` escape at `position`, if there is one.
fn read_escape(text: &[u8], position: usize) -> Option<u16> {
    let digits = text.get(position..position + ESCAPE_BYTES)?.strip_prefix(b"\\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
