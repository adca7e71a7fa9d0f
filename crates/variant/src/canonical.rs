//! One encoding for each value. Writers differ in the order of names and fields and in the width of numbers, and
//! shredding changes all three.

use arrow_array::{Array, BinaryViewArray};
use pagehop_base::Result;
use parquet_variant::{ObjectFieldBuilder, Variant, VariantBuilderExt};

use crate::node::{Variants, encode};
use crate::{invalid, scalar};

/// For each of `variants`, bytes that are equal just where the values are.
pub fn identities(variants: &dyn Array) -> Result<BinaryViewArray> {
    let variants = Variants::new(variants)?;
    let whole = variants.descend(&[]);
    let identity = |row| {
        let encoded = whole.with_value(row, |value| encode(|builder| append(value, builder)))?.transpose()?;
        Ok(encoded.map(|encoded| [encoded.metadata, encoded.value].concat()))
    };
    (0..variants.len()).map(identity).collect()
}

/// An object's fields come in the order of their names.
fn append(value: Variant, builder: &mut impl VariantBuilderExt) -> Result<()> {
    match value {
        Variant::Object(fields) => {
            let mut object = builder.try_new_object().map_err(invalid)?;
            for (name, field) in fields.iter() {
                append(field, &mut ObjectFieldBuilder::new(name, &mut object))?;
            }
            object.finish();
        }
        Variant::List(elements) => {
            let mut list = builder.try_new_list().map_err(invalid)?;
            for element in elements.iter() {
                append(element, &mut list)?;
            }
            list.finish();
        }
        Variant::String(text) => builder.append_value(text),
        other => match scalar::exact(&other) {
            Some((unscaled, scale)) => builder.append_value(scalar::shortest(unscaled, scale)?),
            None => builder.append_value(other),
        },
    }
    Ok(())
}
