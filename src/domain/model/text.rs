//! Small pieces of English, and the one place where other people's text is made safe to show.

use std::borrow::Cow;

/// Longer values are cut short in sentences. The JSON fields `subject` and `example` keep them whole.
const MAX_QUOTE_LENGTH: usize = 120;
const MAX_TAG_VALUE_LENGTH: usize = 256;
const MAX_ERROR_LENGTH: usize = 800;
/// More names than this in one sentence help nobody.
const MAX_NAMED: usize = 10;

/// Spells out every character that could move the cursor, start a line or reorder the text around it.
pub fn visible(text: &str) -> Cow<'_, str> {
    let hidden = |c: char| {
        c.is_control()
            || matches!(
                c,
                '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            )
            || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
    };
    if !text.contains(hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if hidden(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
    }
    Cow::Owned(shown)
}

/// At most `most` characters, the last of them an ellipsis if any were cut.
pub fn clipped(text: &str, most: usize) -> Cow<'_, str> {
    if text.chars().nth(most).is_none() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(
        text.chars()
            .take(most.saturating_sub(1))
            .chain(['…'])
            .collect(),
    )
}

/// Someone else's text, fit to stand in a sentence.
pub fn inline(text: &str) -> String {
    visible(&clipped(text, MAX_QUOTE_LENGTH)).into_owned()
}

/// A long text loses its middle, since two prefixes that are nearly the same tend to differ at the end. A checksum
/// stands in the gap, so that two which differ only there do not read the same.
pub fn abridged(text: &str) -> String {
    if text.chars().nth(MAX_QUOTE_LENGTH).is_none() {
        return visible(text).into_owned();
    }
    let mut checksum = flate2::Crc::new();
    checksum.update(text.as_bytes());
    let start: String = text.chars().take(MAX_QUOTE_LENGTH * 3 / 5).collect();
    let end = last_characters(text, MAX_QUOTE_LENGTH * 3 / 10);
    format!(
        "{}…[{:08x}]…{}",
        visible(&start),
        checksum.sum(),
        visible(end)
    )
}

fn last_characters(text: &str, count: usize) -> &str {
    let cut = text.char_indices().rev().take(count).last();
    cut.map_or("", |(at, _)| text.split_at(at).1)
}

pub fn quoted(text: &str) -> String {
    in_quotes(&abridged(text))
}

/// Whole, if S3 could hold it as a tag's value: a reader must be able to compare it, and to type it back.
pub fn quoted_tag(value: &str) -> String {
    if value.chars().nth(MAX_TAG_VALUE_LENGTH).is_some() {
        return quoted(value);
    }
    in_quotes(&visible(value))
}

fn in_quotes(shown: &str) -> String {
    format!("\"{}\"", shown.replace('"', "\\\""))
}

/// An error from AWS, fit to stand in a sentence. An AccessDenied names the policy that denies in its last words, after
/// two ARNs, so even a long one keeps its end.
pub fn aws_error(cause: &str) -> String {
    if cause.chars().nth(MAX_ERROR_LENGTH).is_none() {
        return visible(cause).into_owned();
    }
    let start = clipped(cause, MAX_ERROR_LENGTH / 2);
    let end = last_characters(cause, MAX_ERROR_LENGTH / 2);
    format!("{}{}", visible(&start), visible(end))
}

/// One word of a POSIX shell command.
pub fn shell_word(text: &str) -> String {
    // Quoting fails only for a NUL, which `visible` has spelled out.
    shlex::try_quote(&visible(text))
        .map(Cow::into_owned)
        .unwrap_or_default()
}

/// "1 day", "3 days", "12,000 days".
pub fn counted(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// "a", "a or b", "a, b or c".
pub fn listed(items: impl IntoIterator<Item = impl ToString>, conjunction: &str) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} {conjunction} {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// "a, b and 3 more".
pub fn listed_up_to(items: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let mut items = items.into_iter();
    let mut named: Vec<String> = items.by_ref().take(most).map(|it| it.to_string()).collect();
    if let rest @ 1.. = items.count() {
        named.push(format!("{} more", grouped(rest as u64)));
    }
    listed(named, "and")
}

/// As many as a sentence can hold, and a count of the rest.
pub fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    listed_up_to(items, MAX_NAMED)
}

/// A length of time in the largest unit that it fills twice.
pub fn duration(seconds: i64) -> String {
    let seconds = seconds.max(0).unsigned_abs();
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    let (length, unit) = units
        .into_iter()
        .find(|(length, _)| seconds >= 2 * length)
        .unwrap_or((1, "second"));
    counted(seconds / length, unit)
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_spelled_out() {
        assert_eq!(
            visible("a\nb\u{1b}[2J\u{202e}ü"),
            "a\\nb\\u{1b}[2J\\u{202e}ü"
        );
        assert_eq!(quoted("say \"x\""), r#""say \"x\"""#);
    }

    #[test]
    fn a_shell_word_is_one_inert_word() {
        assert_eq!(shell_word("plain-name.1"), "plain-name.1");
        assert_eq!(
            shlex::split(&shell_word("a b; $(rm x) 'q'\0")),
            Some(vec!["a b; $(rm x) 'q'\\u{0}".into()])
        );
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clipped("äöü", 3), "äöü");
        assert_eq!(clipped("äöüß", 3), "äö…");
        assert_eq!(quoted(&"ä".repeat(120)), format!("\"{}\"", "ä".repeat(120)));
    }

    #[test]
    fn long_texts_that_differ_anywhere_are_shown_differently() {
        let with_b_at = |place| "ä".repeat(place) + "b" + &"ä".repeat(299 - place);
        let shown: std::collections::BTreeSet<String> =
            (0..300).map(|place| quoted(&with_b_at(place))).collect();
        assert_eq!(shown.len(), 300);
        assert!(
            shown
                .iter()
                .all(|text| text.chars().count() == MAX_QUOTE_LENGTH + 2)
        );
    }

    #[test]
    fn an_error_keeps_its_last_words() {
        let said = aws_error(&format!(
            "AccessDenied: {} in a service control policy",
            "x".repeat(5000)
        ));
        assert!(
            said.starts_with("AccessDenied") && said.ends_with("x in a service control policy")
        );
        assert_eq!(said.chars().count(), MAX_ERROR_LENGTH);
    }

    #[test]
    fn numbers_and_lists_read_as_english() {
        assert_eq!(counted(1, "day"), "1 day");
        assert_eq!(counted(1_002_030, "byte"), "1,002,030 bytes");
        assert_eq!(listed(["a"], "or"), "a");
        assert_eq!(listed(["a", "b", "c"], "or"), "a, b or c");
        assert_eq!(
            [119, 120, 7_200, 180_000].map(duration),
            ["119 seconds", "2 minutes", "2 hours", "2 days"]
        );
    }
}
