//! Names in a recording are untrusted: this keeps them as text wherever they are shown.

use std::borrow::Cow;

/// `text` with escapes such as `\n` and `\u{1b}` in place of whatever could move the cursor,
/// start a line or reorder one.
pub fn printable(text: &str) -> Cow<'_, str> {
    // With no early exit, the compiler checks many bytes at a time.
    if text.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte)) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_other_text_is_kept() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}"), r"a\u{1b}[2J\nb\u{202e}");
        assert_eq!(printable("naïve<T>"), "naïve<T>");
    }
}
