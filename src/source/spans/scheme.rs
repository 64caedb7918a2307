//! Tagging schemes: how each pair of consecutive tags opens, continues or closes an entity.

/// BILOU's `L` and `U` are `End` and `Single`, and the `M` of BMES is `Inside`.
#[derive(Clone, Copy, PartialEq)]
pub enum Prefix {
    Outside,
    Begin,
    Inside,
    End,
    Single,
}

/// Flags of a transition between two tags. `CONTINUES` extends an open entity. Without it, `CLOSES`
/// ends the open entity validly, and `OPENS` starts a new one.
pub const CONTINUES: u8 = 1;
pub const CLOSES: u8 = 2;
pub const OPENS: u8 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    /// Same as conlleval: every tag except `O` is part of an entity.
    Lenient,
    Iob1,
    Iob2,
    Ioe1,
    Ioe2,
    Iobes,
    Bilou,
}

impl Scheme {
    pub const NAMED: [(Self, &str); 6] = [
        (Self::Iob1, "IOB1"),
        (Self::Iob2, "IOB2"),
        (Self::Ioe1, "IOE1"),
        (Self::Ioe2, "IOE2"),
        (Self::Iobes, "IOBES"),
        (Self::Bilou, "BILOU"),
    ];

    /// Returns the prefix letters that are valid in this scheme.
    pub fn get_prefix_letters(self) -> &'static str {
        ["BIESLUM", "BI", "BI", "IE", "IE", "BIESM", "BILU"][self as usize]
    }

    /// Returns the prefix and entity type of `tag`, or `None` if it is invalid in this scheme.
    pub fn parse(self, tag: &str, suffix: bool) -> Option<(Prefix, &str)> {
        let (letter, rest) = if suffix {
            tag.split_at_checked(tag.len().checked_sub(1)?).map(|(rest, letter)| (letter, rest))
        } else {
            tag.split_at_checked(1)
        }?;
        let separator = if suffix { rest.chars().next_back() } else { rest.chars().next() };
        let entity_type = match self {
            Self::Lenient if suffix => rest.strip_suffix('-').unwrap_or(rest),
            Self::Lenient => rest.strip_prefix('-').unwrap_or(rest),
            // seqeval's strict mode strips all hyphens from both ends.
            _ => rest.trim_matches('-'),
        };
        let prefix = match letter {
            _ if tag == "O" => Prefix::Outside,
            _ if !self.get_prefix_letters().contains(letter)
                || !matches!(separator, None | Some('-' | '_')) =>
            {
                return None;
            }
            "B" => Prefix::Begin,
            "I" | "M" => Prefix::Inside,
            "E" | "L" => Prefix::End,
            _ => Prefix::Single,
        };
        Some((prefix, if entity_type.is_empty() { "_" } else { entity_type }))
    }

    /// Returns the flags of each transition, indexed by `previous << 4 | next << 1 | same_type`.
    pub fn build_step_table(self) -> [u8; 128] {
        use Prefix::*;
        let prefix = |bits: usize| {
            [Outside, Begin, Inside, End, Single].get(bits % 8).copied().unwrap_or(Outside)
        };
        std::array::from_fn(|index| {
            let (previous, next, same_type) =
                (prefix(index >> 4), prefix(index >> 1), index % 2 == 1);
            let continues = same_type && matches!((previous, next), (Begin | Inside, Inside | End));
            let (closes, opens) = match self {
                Self::Lenient => (true, next != Outside),
                // B in IOB1, like E in IOE1, only separates adjacent entities of the same type.
                Self::Iob1 => (
                    same_type || (previous, next) != (Begin, Begin),
                    if next == Begin {
                        same_type
                    } else {
                        next == Inside && !(same_type && previous == Inside)
                    },
                ),
                Self::Ioe1 => (
                    previous == Inside || same_type,
                    if next == End {
                        same_type && previous == End
                    } else {
                        next == Inside && !(same_type && previous == Inside)
                    },
                ),
                Self::Iob2 => (true, next == Begin),
                Self::Ioe2 => (previous == End, next != Outside && !continues),
                Self::Iobes | Self::Bilou => {
                    (matches!(previous, End | Single), matches!(next, Begin | Single))
                }
            };
            u8::from(continues) * CONTINUES + u8::from(closes) * CLOSES + u8::from(opens) * OPENS
        })
    }
}
