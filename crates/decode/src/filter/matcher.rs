//! A test of one column, in the form that suits its type.

use std::sync::Arc;

use arrow_schema::DataType;
use pagehop_base::{BufferMut, Result};
use pagehop_predicate::{Key, Pattern, ValueSet};
use pagehop_row_ranges::Mask;

use super::numbers::{NumberTest, number_test};
use super::patterns;
use super::strings::StringSet;
use crate::convert::Conversion;
use crate::cpu::Cpu;
use crate::leaf::{Leaf, Physical};
use crate::piece::Values;

/// A set of values, prepared for testing one column's values in bulk.
pub struct Matcher {
    leaf: Leaf,
    /// The definition level from which the tested node is not null.
    defined: u8,
    passes_null: bool,
    values: ValueTest,
}

enum ValueTest {
    /// All values pass, or none, so only levels are read.
    Constant(bool),
    Booleans {
        when_false: bool,
        when_true: bool,
    },
    Numbers(Conversion, Box<dyn NumberTest>),
    Strings(StringSet),
    Pattern(Arc<Pattern>),
}

impl Matcher {
    /// Tests the node that is not null from definition level `defined` on: `leaf` itself, or a
    /// struct or list above it, for which `values` must be all or none.
    pub fn new(leaf: Leaf, defined: u8, values: &ValueSet, passes_null: bool) -> Result<Self> {
        let has = |value: bool| values.contains(&Key::int(value));
        let values = match (leaf.physical, &leaf.data_type) {
            _ if values.edges().is_empty() => ValueTest::Constant(values.starts_inside()),
            (Physical::Boolean, _) => ValueTest::Booleans { when_false: has(false), when_true: has(true) },
            (_, DataType::FixedSizeBinary(_)) => ValueTest::Strings(StringSet::new(values)),
            (Physical::ByteArray, other) if !other.is_numeric() => ValueTest::Strings(StringSet::new(values)),
            (_, data_type) => {
                let conversion = Conversion::of(&leaf)?.for_comparing();
                ValueTest::Numbers(conversion, number_test(data_type, conversion.width, values))
            }
        };
        Ok(Self { leaf, defined, passes_null, values })
    }

    /// Tests the strings of `leaf` against a pattern. Null fails.
    pub fn for_pattern(leaf: Leaf, pattern: Arc<Pattern>) -> Self {
        Self { defined: leaf.max_definition, leaf, passes_null: false, values: ValueTest::Pattern(pattern) }
    }

    pub(super) fn leaf(&self) -> &Leaf {
        &self.leaf
    }

    /// Whether the tested node is a struct or list above the leaf.
    pub(super) fn is_on_ancestor(&self) -> bool {
        self.defined < self.leaf.max_definition
    }

    pub(super) fn passes_null(&self) -> bool {
        self.passes_null
    }

    /// Whether the test looks at values, rather than only at which are null.
    pub fn reads_values(&self) -> bool {
        !matches!(self.values, ValueTest::Constant(_))
    }

    /// Whether every value passes.
    pub(super) fn passes_all_values(&self) -> bool {
        matches!(self.values, ValueTest::Constant(true))
    }

    /// The verdict on a struct or list, for which only the definition level matters.
    pub(super) fn passes_level(&self, definition: u32) -> bool {
        if definition >= self.defined.into() { self.passes_all_values() } else { self.passes_null }
    }

    /// Replaces `out` with one bit for each of `values`, which are not codes.
    pub(super) fn test(&self, cpu: Cpu, values: Values, spare: &mut BufferMut, out: &mut Mask) -> Result<()> {
        match (&self.values, values) {
            (&ValueTest::Booleans { when_false, when_true }, Values::Bits(bits)) => {
                let when_false = if when_false { u64::MAX } else { 0 };
                let when_true = if when_true { u64::MAX } else { 0 };
                out.copy_from(bits, 0..bits.len());
                out.combine(bits, |_, bits| bits & when_true | !bits & when_false);
            }
            (ValueTest::Numbers(conversion, numbers), Values::Fixed(stored))
                if conversion.changes_nothing() =>
            {
                numbers.test(cpu, stored, out);
            }
            (ValueTest::Numbers(conversion, numbers), _) => {
                spare.clear();
                conversion.append(cpu, values, spare)?;
                numbers.test(cpu, spare, out);
            }
            (ValueTest::Strings(set), Values::Strings(strings)) => set.test(strings.iter(), out),
            (ValueTest::Strings(set), Values::Fixed(stored)) => {
                set.test(stored.chunks_exact(self.leaf.physical.width().unwrap_or(1)), out);
            }
            (ValueTest::Pattern(pattern), Values::Strings(strings)) => patterns::test(pattern, strings, out),
            (ValueTest::Pattern(pattern), Values::Fixed(stored)) => {
                patterns::test_each(
                    pattern,
                    stored.chunks_exact(self.leaf.physical.width().unwrap_or(1)),
                    out,
                );
            }
            _ => unreachable!("a test and its decoders follow from the same physical type"),
        }
        Ok(())
    }
}
