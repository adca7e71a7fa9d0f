//! The patterns of `LIKE` and `ILIKE`.

use memchr::memmem::Finder;

/// A `LIKE` pattern, ready to be matched against strings.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// What lies before, between and after its `%` signs. There is at least one.
    segments: Vec<Segment>,
    ignores_case: bool,
    is_negated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Segment(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(Box<Finder<'static>>),
    /// `_`
    AnyCharacter,
}

/// The patterns that a set of values stands for exactly.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Simple {
    Equals(String),
    StartsWith(String),
}

impl Pattern {
    /// A backslash makes the character after it stand for itself. A final backslash is a plain one.
    pub(crate) fn new(pattern: &str, ignores_case: bool) -> Self {
        let mut segments = Vec::new();
        let mut segment = Segment::default();
        let mut text = String::new();
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            let literal = match character {
                '%' => {
                    segment.push_text(&mut text);
                    // Several `%` in a row mean what one does.
                    if segments.is_empty() || !segment.0.is_empty() {
                        segments.push(std::mem::take(&mut segment));
                    }
                    continue;
                }
                '_' => {
                    segment.push_text(&mut text);
                    segment.0.push(Piece::AnyCharacter);
                    continue;
                }
                '\\' => characters.next().unwrap_or('\\'),
                other => other,
            };
            text.push(if ignores_case { lower_case(literal) } else { literal });
        }
        segment.push_text(&mut text);
        segments.push(segment);
        Self { segments, ignores_case, is_negated: false }
    }

    /// The pattern that passes the strings which this one fails.
    pub(crate) fn negated(self) -> Self {
        Self { is_negated: !self.is_negated, ..self }
    }

    /// Whether the strings that pass are those that do not match.
    pub fn is_negated(&self) -> bool {
        self.is_negated
    }

    /// The bytes with which every match starts.
    pub(crate) fn prefix(&self) -> &[u8] {
        match self.segments[0].0.first() {
            Some(Piece::Text(text)) if !self.ignores_case => text.needle(),
            _ => &[],
        }
    }

    /// What it comes to, if no matching is needed.
    pub(crate) fn simplified(&self) -> Option<Simple> {
        let (first, others) = self.segments.split_first()?;
        let is_plain = matches!(first.0[..], [] | [Piece::Text(_)]);
        if self.ignores_case || !is_plain {
            return None;
        }
        let text = str::from_utf8(self.prefix()).ok()?.to_owned();
        match others {
            [] => Some(Simple::Equals(text)),
            [last] if last.0.is_empty() => Some(Simple::StartsWith(text)),
            _ => None,
        }
    }

    /// A search for the longest text that every match contains.
    pub fn required_text(&self) -> Option<&Finder<'static>> {
        if self.ignores_case {
            return None;
        }
        let pieces = self.segments.iter().flat_map(|segment| &segment.0);
        pieces.filter_map(Piece::text).max_by_key(|text| text.needle().len())
    }

    /// Whether `string` passes. `spare` is working memory, which a caller keeps from string to string.
    #[inline]
    pub fn passes(&self, string: &[u8], spare: &mut Vec<u8>) -> bool {
        let string = if self.ignores_case { in_lower_case(string, spare) } else { string };
        self.match_whole(string).is_some() != self.is_negated
    }

    fn match_whole(&self, string: &[u8]) -> Option<()> {
        let (first, others) = self.segments.split_first()?;
        let mut rest = strip_start(&first.0, string)?;
        let Some((last, middle)) = others.split_last() else {
            return if rest.is_empty() { Some(()) } else { None };
        };
        rest = strip_end(&last.0, rest)?;
        // The first place where a segment fits leaves the most for the others, so there is no going back.
        for segment in middle {
            rest = after_first_match(&segment.0, rest)?;
        }
        Some(())
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.segments == other.segments
            && self.ignores_case == other.ignores_case
            && self.is_negated == other.is_negated
    }
}

impl Eq for Pattern {}

impl Segment {
    /// Takes the characters that have gathered in `text`, if there are any.
    fn push_text(&mut self, text: &mut String) {
        if !text.is_empty() {
            self.0.push(Piece::Text(Box::new(Finder::new(text.as_bytes()).into_owned())));
            text.clear();
        }
    }
}

impl Piece {
    fn text(&self) -> Option<&Finder<'static>> {
        match self {
            Self::Text(text) => Some(text),
            Self::AnyCharacter => None,
        }
    }
}

impl PartialEq for Piece {
    fn eq(&self, other: &Self) -> bool {
        self.text().map(Finder::needle) == other.text().map(Finder::needle)
    }
}

impl Eq for Piece {}

/// Whether it is a byte of a UTF-8 character other than the first.
fn is_continuation(byte: &u8) -> bool {
    byte & 0xC0 == 0x80
}

/// What is left of `string` after `pieces`, if it starts with them.
fn strip_start<'a>(pieces: &[Piece], mut string: &'a [u8]) -> Option<&'a [u8]> {
    for piece in pieces {
        string = match piece {
            Piece::Text(text) => string.strip_prefix(text.needle())?,
            Piece::AnyCharacter => {
                let (_, rest) = string.split_first()?;
                &rest[rest.iter().take_while(|byte| is_continuation(byte)).count()..]
            }
        };
    }
    Some(string)
}

/// What is left of `string` before `pieces`, if it ends with them.
fn strip_end<'a>(pieces: &[Piece], mut string: &'a [u8]) -> Option<&'a [u8]> {
    for piece in pieces.iter().rev() {
        string = match piece {
            Piece::Text(text) => string.strip_suffix(text.needle())?,
            Piece::AnyCharacter if string.is_empty() => return None,
            Piece::AnyCharacter => {
                &string[..string.iter().rposition(|byte| !is_continuation(byte)).unwrap_or(0)]
            }
        };
    }
    Some(string)
}

/// What follows the first place in `string` where `pieces` fit.
fn after_first_match<'a>(pieces: &[Piece], string: &'a [u8]) -> Option<&'a [u8]> {
    // `%_` means what `_%` does, so the search can begin with text.
    let wildcards = pieces.iter().take_while(|piece| piece.text().is_none()).count();
    let mut string = strip_start(&pieces[..wildcards], string)?;
    let [Piece::Text(text), later @ ..] = &pieces[wildcards..] else {
        return Some(string);
    };
    loop {
        let found = text.find(string)?;
        if let Some(rest) = strip_start(later, &string[found + text.needle().len()..]) {
            return Some(rest);
        }
        string = &string[found + 1..];
    }
}

/// One character for one, so that `_` counts alike in either case.
fn lower_case(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn in_lower_case<'a>(string: &[u8], out: &'a mut Vec<u8>) -> &'a [u8] {
    out.clear();
    if string.is_ascii() {
        out.extend(string.iter().map(u8::to_ascii_lowercase));
        return out;
    }
    for chunk in string.utf8_chunks() {
        for character in chunk.valid().chars() {
            out.extend_from_slice(lower_case(character).encode_utf8(&mut [0; 4]).as_bytes());
        }
        out.extend_from_slice(chunk.invalid());
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    fn naive(pattern: &[char], string: &[char]) -> bool {
        match pattern {
            [] => string.is_empty(),
            ['%', rest @ ..] => (0..=string.len()).any(|skipped| naive(rest, &string[skipped..])),
            ['_', rest @ ..] => !string.is_empty() && naive(rest, &string[1..]),
            ['\\', literal, rest @ ..] | [literal, rest @ ..] => {
                string.first() == Some(literal) && naive(rest, &string[1..])
            }
        }
    }

    #[test]
    fn matching_equals_trying_every_way() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |alphabet: &str| -> String {
            let alphabet: Vec<char> = alphabet.chars().collect();
            (0..random.usize(..7)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
        };
        let characters = |text: &str| text.chars().collect::<Vec<_>>();
        let mut matches = 0;
        for _ in 0..50_000 {
            let pattern = draw(r"aaAéÉ%%%__\");
            let string = draw(r"aaaAéÉ%\");
            let passes = |ignores_case| {
                Pattern::new(&pattern, ignores_case).passes(string.as_bytes(), &mut Vec::new())
            };
            let expected = naive(&characters(&pattern), &characters(&string));
            assert_eq!(passes(false), expected, "{string:?} LIKE {pattern:?}");
            let in_any_case =
                naive(&characters(&pattern.to_lowercase()), &characters(&string.to_lowercase()));
            assert_eq!(passes(true), in_any_case, "{string:?} ILIKE {pattern:?}");
            matches += usize::from(expected);
        }
        assert!(matches > 2000, "{matches}");
    }

    #[test]
    fn many_wildcards_take_no_time() {
        let pattern = Pattern::new(&("%a".repeat(5000) + "%b%"), false);
        assert!(!pattern.passes("a".repeat(100_000).as_bytes(), &mut Vec::new()));
    }
}
