//! The encoding and the line ending of a user's text file, which all that we write into it has to keep.

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

#[derive(Clone, Copy)]
pub struct TextStyle {
    pub encoding: &'static Encoding,
    /// The ending of the first line. It is None if no line has ended yet.
    newline: Option<&'static str>,
}

impl TextStyle {
    /// Finds the style from the start of a file. PowerShell writes UTF-16 with a byte order mark, and all others UTF-8.
    pub fn of(start: &[u8]) -> Self {
        let (text, encoding, _) = UTF_8.decode(start);
        let newline = text.split_once('\n').map(|(line, _)| if line.ends_with('\r') { "\r\n" } else { "\n" });
        Self { encoding, newline }
    }

    pub fn newline(self) -> &'static str {
        self.newline.unwrap_or(if self.encoding == UTF_8 { "\n" } else { "\r\n" })
    }

    /// Whether the file has shown which line ending it wants.
    pub fn has_newline(self) -> bool {
        self.newline.is_some() || self.encoding != UTF_8
    }

    /// The bytes that stand for `utf8` in this file.
    pub fn encode(self, utf8: &[u8]) -> Vec<u8> {
        if self.encoding == UTF_8 {
            return utf8.to_vec();
        }
        let to_bytes = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        String::from_utf8_lossy(utf8).encode_utf16().flat_map(to_bytes).collect()
    }
}
