//! Variants as JSON text.

use std::io::Write;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::{Array, LargeStringArray};
use pagehop_base::Result;
use parquet_variant::Variant;
use parquet_variant_json::VariantToJson;

use crate::invalid;
use crate::node::Variants;

/// Each of `variants` as JSON. Only a row that is null stays null; a variant's own null is the text `null`.
///
/// Dates, times, UUIDs and floats that are not finite become strings, and bytes become strings of Base64.
pub fn to_json(variants: &dyn Array) -> Result<LargeStringArray> {
    let variants = Variants::new(variants)?;
    let whole = variants.descend(&[]);
    let mut texts = LargeStringBuilder::new();
    let mut text = Vec::new();
    for row in 0..variants.len() {
        text.clear();
        match whole.with_value(row, |value| write(&value, &mut text))?.transpose()? {
            Some(()) => texts.append_value(str::from_utf8(&text).map_err(invalid)?),
            None => texts.append_null(),
        }
    }
    Ok(texts.finish())
}

/// The library would print NaN and the infinities bare, which is no JSON, so it is given only the other scalars.
fn write(value: &Variant, out: &mut Vec<u8>) -> Result<()> {
    match value {
        Variant::Object(object) => {
            out.push(b'{');
            for (position, (name, field)) in object.iter().enumerate() {
                if position > 0 {
                    out.push(b',');
                }
                write(&name.into(), out)?;
                out.push(b':');
                write(&field, out)?;
            }
            out.push(b'}');
        }
        Variant::List(list) => {
            out.push(b'[');
            for (position, element) in list.iter().enumerate() {
                if position > 0 {
                    out.push(b',');
                }
                write(&element, out)?;
            }
            out.push(b']');
        }
        Variant::Float(number) if !number.is_finite() => write!(out, "\"{number}\"")?,
        Variant::Double(number) if !number.is_finite() => write!(out, "\"{number}\"")?,
        scalar => scalar.to_json(out).map_err(invalid)?,
    }
    Ok(())
}
