//! Whether some bytes are the file that they should be.

use safetensors::SafeTensors;
use serde::de::IgnoredAny;
use sha1::Sha1;
use sha2::{Digest, Sha256};

/// What the Hub calls a file: the SHA-256 of a large one, and git's SHA-1 of any other.
pub(super) struct Hash(String);

impl Hash {
    /// A mirror's etag may be anything, and then says nothing about the bytes.
    pub fn in_etag(etag: &str) -> Option<Self> {
        let digits = etag.trim_start_matches("W/").trim_matches('"');
        (matches!(digits.len(), 40 | 64) && is_hex(digits)).then(|| Self(digits.to_lowercase()))
    }

    pub fn digits(&self) -> &str {
        &self.0
    }

    fn is_of(&self, bytes: &[u8]) -> bool {
        let is = |digest: &[u8]| {
            self.0 == String::from_iter(digest.iter().map(|byte| format!("{byte:02x}")))
        };
        if self.0.len() == 64 {
            return is(&Sha256::digest(bytes));
        }
        // Git hashes a header too. A mirror that makes its own etags does not.
        [format!("blob {}\0", bytes.len()), String::new()]
            .iter()
            .any(|header| is(&Sha1::new_with_prefix(header).chain_update(bytes).finalize()))
    }
}

/// Commits and hashes become the names of files, so they may be nothing else.
pub(super) fn is_hex(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.chars().all(|it| it.is_ascii_hexdigit())
}

/// Why the bytes cannot be the file of this name and hash.
pub(super) fn flaw(file: &str, hash: Option<&Hash>, bytes: &[u8]) -> Option<&'static str> {
    if hash.is_some_and(|it| !it.is_of(bytes)) {
        return Some("does not match its hash");
    }
    let is_well_formed = match file.rsplit('.').next() {
        Some("json") => serde_json::from_slice::<IgnoredAny>(bytes).is_ok(),
        Some("safetensors") => SafeTensors::read_metadata(bytes).is_ok(),
        _ => !bytes.is_empty() && !is_web_page(bytes),
    };
    (!is_well_formed).then_some("is malformed")
}

/// A `<` is not enough: a vocabulary may start with `<pad>`, and weights with any byte.
pub(super) fn is_web_page(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]).to_lowercase();
    let start = start.trim_start_matches('\u{feff}').trim_start();
    ["<!doctype", "<!--", "<?xml", "<html", "<head", "<body"]
        .iter()
        .any(|tag| start.starts_with(tag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_those_of_git_sha1sum_and_sha256sum() {
        for etag in [
            "\"ce013625030ba8dba906f756967f9e9ca394464a\"",
            "W/\"F572D396FAE9206628714FB2CE00F72E94F2258F\"",
            "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03",
        ] {
            let hash = Hash::in_etag(etag).unwrap();
            assert!(hash.is_of(b"hello\n") && !hash.is_of(b"hallo\n"), "{etag}");
        }
        for etag in ["", "\"5f3a-264\"", "b1946ac92492d2347c6235b4d2611184"] {
            assert!(Hash::in_etag(etag).is_none(), "{etag}");
        }
    }

    #[test]
    fn a_vocabulary_may_start_with_a_tag() {
        assert_eq!(flaw("vocab.txt", None, b"<pad>\n<s>\n"), None);
        assert!(flaw("vocab.txt", None, b"\r\n<HTML>Sign in</HTML>").is_some());
    }
}
