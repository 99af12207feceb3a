//! What has to be done to JSON's text before a strict parser takes it.

use std::io::{self, BufRead};

/// Follows JSON byte by byte, to know which are within strings.
#[derive(Default)]
struct Strings {
    is_within: bool,
    is_escaped: bool,
}

impl Strings {
    /// Whether this next byte is outside all strings.
    fn is_outside(&mut self, byte: u8) -> bool {
        let is_quote = byte == b'"' && !self.is_escaped;
        self.is_escaped = self.is_within && byte == b'\\' && !self.is_escaped;
        self.is_within ^= is_quote;
        !self.is_within && !is_quote
    }
}

/// Reads the next object of an array, so that the whole array is never held. Anything else that
/// stands there is read too, for the parser to refuse.
pub fn read_object(reader: &mut impl BufRead, object: &mut Vec<u8>) -> io::Result<()> {
    let (mut strings, mut depth) = (Strings::default(), 0_usize);
    for byte in io::Read::bytes(reader) {
        let byte = byte?;
        let mark = Some(byte).filter(|it| strings.is_outside(*it));
        match mark {
            Some(b',' | b']') if depth == 0 && !object.is_empty() => break,
            Some(b'[' | b']' | b',' | b' ' | b'\t' | b'\r' | b'\n') if object.is_empty() => {
                continue;
            }
            Some(b'{' | b'[') => depth += 1,
            Some(b'}' | b']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        object.push(byte);
        if depth == 0 && mark == Some(b'}') {
            break;
        }
    }
    Ok(())
}

/// Without what Python writes and JSON forbids: `NaN` and infinities become `null`, and half a
/// surrogate pair, as a cut emoji leaves it, becomes U+FFFD.
pub fn mended(text: &str) -> String {
    let (mut strings, mut mended, mut rest) = (Strings::default(), String::new(), text);
    while let Some(character) = rest.chars().next() {
        let not_a_number = ["NaN", "Infinity", "-Infinity"]
            .into_iter()
            .find(|it| rest.starts_with(it));
        let units = [0, 6].map(|at| escaped_unit(rest, at).filter(|_| !strings.is_escaped));
        let (length, replacement) = match (not_a_number, units) {
            (Some(word), _) if !strings.is_within => (word.len(), Some("null")),
            (_, [Some(0xd800..0xdc00), Some(0xdc00..0xe000)]) => (12, None),
            (_, [Some(0xd800..0xe000), _]) => (6, Some("\u{fffd}")),
            _ => (character.len_utf8(), None),
        };
        let (piece, after) = rest.split_at(length);
        piece.bytes().for_each(|byte| _ = strings.is_outside(byte));
        mended.push_str(replacement.unwrap_or(piece));
        rest = after;
    }
    mended
}

fn escaped_unit(text: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
}
