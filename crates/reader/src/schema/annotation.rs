//! A leaf's type, from whichever of its annotations fits how it is stored.
//!
//! The logical type comes first, then the converted type, and then the bare physical type.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION};
use pagehop_base::ErrorKind;
use parquet::basic::{ConvertedType, LogicalType, Repetition, Type as Physical};
use parquet::schema::types::{PrimitiveTypeBuilder, Type};

use super::declared::{Element, Logical};

/// Even a null takes a column's fixed length in memory.
const MAX_FIXED_LEN: i32 = 1 << 26;
/// Arrow C++ once wrote this converted type for a column of nulls. The format never had it.
const CONVERTED_NULL: i32 = 24;

/// Why a leaf cannot be read.
#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub(super) kind: ErrorKind,
    pub(super) cause: String,
}

impl Refusal {
    pub(super) fn corrupt(cause: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Corrupt, cause: cause.into() }
    }

    fn unsupported(feature: &str) -> Self {
        Self { kind: ErrorKind::Unsupported, cause: format!("{feature} is not supported") }
    }
}

/// A leaf that `parquet` can convert.
pub(super) struct RepairedLeaf {
    pub(super) node: Type,
    /// False if an annotation was set aside, since the writer may have ordered its bounds by that.
    pub(super) has_known_order: bool,
}

pub(super) fn repair_leaf(element: &Element, repetition: Repetition) -> Result<RepairedLeaf, Refusal> {
    let physical = physical_type(element)?;
    let leaf = BareLeaf { element, repetition, physical };
    let converted = element.converted.and_then(converted_type);
    let is_alone_or_matches = |implied| element.converted.is_none() || converted == Some(implied);

    let by_logical = match &element.logical {
        // A converted type says that there are values. parquet-java marks its intervals so.
        Some(Logical::Known(LogicalType::Unknown)) if converted.is_some() => None,
        Some(Logical::Known(logical)) => {
            let has_known_order = is_alone_or_matches(Some(logical.clone()).into());
            leaf.with_logical(logical.clone()).map(|node| RepairedLeaf { node, has_known_order })
        }
        Some(Logical::Decimal) => {
            let has_known_order = is_alone_or_matches(ConvertedType::DECIMAL);
            leaf.as_decimal()?.map(|node| RepairedLeaf { node, has_known_order })
        }
        Some(Logical::Unrecognised) | None => None,
    };
    if let Some(repaired) = by_logical {
        return Ok(repaired);
    }

    let by_converted = match converted {
        Some(ConvertedType::DECIMAL) => leaf.as_decimal()?,
        Some(converted) => leaf.builder().with_converted_type(converted).build().ok(),
        None if element.converted == Some(CONVERTED_NULL) && repetition == Repetition::OPTIONAL => {
            leaf.with_logical(LogicalType::Unknown)
        }
        None => None,
    };
    if let Some(node) = by_converted {
        return Ok(RepairedLeaf { node, has_known_order: element.logical.is_none() });
    }

    let node = leaf.builder().build().map_err(|error| Refusal::corrupt(error.to_string()))?;
    Ok(RepairedLeaf { node, has_known_order: element.logical.is_none() && element.converted.is_none() })
}

/// What stands in the schema for a leaf that is refused.
pub(super) fn placeholder(element: &Element, repetition: Repetition) -> Type {
    let leaf = BareLeaf { element, repetition, physical: Physical::BYTE_ARRAY };
    leaf.builder().build().expect("a byte array without annotation is valid")
}

fn physical_type(element: &Element) -> Result<Physical, Refusal> {
    let known = Physical::VARIANTS.iter().find(|known| Some(**known as i32) == element.physical);
    let Some(&physical) = known else {
        return Err(Refusal::unsupported("the column's unknown physical type"));
    };
    if physical != Physical::FIXED_LEN_BYTE_ARRAY {
        return Ok(physical);
    }
    match element.length {
        Some(1..=MAX_FIXED_LEN) => Ok(physical),
        Some(width @ 1..) => Err(Refusal {
            kind: ErrorKind::Limit,
            cause: format!("a fixed length of {width} bytes exceeds the limit of {MAX_FIXED_LEN}"),
        }),
        Some(width) => Err(Refusal::unsupported(&format!("a fixed length of {width} bytes"))),
        None => Err(Refusal::corrupt("the schema does not give the column's fixed length")),
    }
}

pub(super) fn converted_type(number: i32) -> Option<ConvertedType> {
    ConvertedType::VARIANTS.iter().copied().find(|known| *known as i32 == number && number >= 0)
}

/// A leaf without its annotations.
struct BareLeaf<'a> {
    element: &'a Element<'a>,
    repetition: Repetition,
    physical: Physical,
}

impl BareLeaf<'_> {
    fn builder(&self) -> PrimitiveTypeBuilder<'_> {
        Type::primitive_type_builder(&self.element.name, self.physical)
            .with_repetition(self.repetition)
            .with_length(self.element.length.unwrap_or(-1))
            .with_id(self.element.id)
    }

    /// `None` if the type does not fit the storage.
    fn with_logical(&self, logical: LogicalType) -> Option<Type> {
        self.builder().with_logical_type(Some(logical)).build().ok()
    }

    /// A decimal whose precision and scale Arrow allows. `None` if no decimal is stored like this.
    ///
    /// The precision may change, since it only limits the values, and those are checked as they are read.
    fn as_decimal(&self) -> Result<Option<Type>, Refusal> {
        let narrow = i32::from(DECIMAL128_MAX_PRECISION);
        let wide = i32::from(DECIMAL256_MAX_PRECISION);
        let (default_precision, max_precision) = match (self.physical, self.element.length) {
            (Physical::INT32, _) => (10, narrow),
            (Physical::INT64, _) => (19, narrow),
            (Physical::FIXED_LEN_BYTE_ARRAY, Some(..=16)) => (narrow, narrow),
            (Physical::FIXED_LEN_BYTE_ARRAY, _) => (wide, wide),
            (Physical::BYTE_ARRAY, _) => (narrow, wide),
            _ => return Ok(None),
        };
        let scale = self.element.scale.unwrap_or(0);
        if !(0..=max_precision).contains(&scale) {
            return Err(Refusal::unsupported(&format!("a decimal of scale {scale}")));
        }
        let declared = self.element.precision.filter(|precision| *precision > 0);
        let precision = declared.unwrap_or(default_precision).clamp(scale, max_precision);

        // The builder refuses a precision that the storage cannot reach, which does no harm.
        let smallest = self.builder().with_converted_type(ConvertedType::DECIMAL).with_precision(1);
        let Ok(Type::PrimitiveType { basic_info, physical_type, type_length, .. }) =
            smallest.with_scale(0).build()
        else {
            return Ok(None);
        };
        Ok(Some(Type::PrimitiveType { basic_info, physical_type, type_length, scale, precision }))
    }
}
