//! Matching the strings of a page against a `LIKE` pattern.

use pagehop_predicate::Pattern;
use pagehop_row_ranges::Mask;

use crate::piece::Strings;

/// One search through all the bytes beats one for each string, unless it passes over more than this for each.
const MAX_SEARCHED_BYTES_PER_STRING: usize = 256;

/// Replaces `out` with one bit for each of `strings`.
///
/// Where they lie in order, the pattern's longest text is sought across all of them at once. Only the strings in
/// which it begins are then matched.
pub(super) fn test(pattern: &Pattern, strings: Strings, out: &mut Mask) {
    let Strings { bytes, spans, owner } = strings;
    let (Some(text), Some(first), Some(last), Some(_)) =
        (pattern.required_text(), spans.first(), spans.last(), owner)
    else {
        return test_each(pattern, strings.iter(), out);
    };
    let end = last.range().end;
    if end - first.range().start > spans.len() * MAX_SEARCHED_BYTES_PER_STRING {
        return test_each(pattern, strings.iter(), out);
    }

    out.clear();
    out.push_repeated(pattern.is_negated(), spans.len());
    let mut next = 0;
    while let Some(span) = spans.get(next)
        && let Some(offset) = text.find(&bytes[span.range().start..end])
    {
        let found = span.range().start + offset;
        // The last string ends after it, so this stops. If it lies between two strings, the later is tried.
        while spans[next].range().end <= found {
            next += 1;
        }
        out.fill(next..next + 1, pattern.passes(&bytes[spans[next].range()], &mut Vec::new()));
        next += 1;
    }
}

/// The same, string by string.
pub(super) fn test_each<'a>(
    pattern: &Pattern,
    mut strings: impl ExactSizeIterator<Item = &'a [u8]>,
    out: &mut Mask,
) {
    let mut spare = Vec::new();
    out.overwrite(strings.len(), |words| {
        for word in words {
            let mut bits = 0;
            for (bit, string) in (0..64).zip(&mut strings) {
                bits |= u64::from(pattern.passes(string, &mut spare)) << bit;
            }
            *word = bits;
        }
    });
}
