//! Normalising the lists, maps and decimals that `parquet` would refuse or misread.
//!
//! The result serves only to find the Arrow types. Every leaf keeps its position and its levels,
//! because only required groups are added, and annotations changed.

use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};

/// The longest fixed-length decimal that `parquet` converts.
const MAX_FIXED_DECIMAL_LEN: i32 = 32;

/// The tree at `node` in spellings that `parquet` knows. A tree that needs no change is returned itself.
pub(super) fn normalise(node: &TypePtr) -> Result<TypePtr> {
    if node.is_primitive() {
        return Ok(normalise_leaf(node));
    }
    let annotation = fitting_annotation(node);
    if annotation == ConvertedType::NONE {
        return rebuilt(node, annotation, each_child(node, normalise)?);
    }
    if is_repeated(node) {
        return as_list(node);
    }
    let repeated = &node.get_fields()[0];
    let child = if repeated.is_primitive() {
        normalise_leaf(repeated)
    } else if annotation == ConvertedType::MAP {
        let key_or_value = |part: &TypePtr| if is_repeated(part) { as_list(part) } else { normalise(part) };
        rebuilt(repeated, annotation_of(repeated), each_child(repeated, key_or_value)?)?
    } else if is_collection_of_groups(repeated) {
        middle_level(repeated)?
    } else {
        rebuilt(repeated, annotation_of(repeated), each_child(repeated, normalise)?)?
    };
    rebuilt(node, annotation, vec![child])
}

/// What a group is by its annotation, as far as its shape allows: a map, or else a list, or else a struct.
fn fitting_annotation(group: &Type) -> ConvertedType {
    let declared = annotation_of(group);
    let [child] = group.get_fields() else { return ConvertedType::NONE };
    if declared == ConvertedType::NONE || !is_repeated(child) {
        return ConvertedType::NONE;
    }
    let has_pairs =
        child.is_group() && matches!(child.get_fields(), [key, value] if has_leaf(key) && has_leaf(value));
    if declared == ConvertedType::MAP && has_pairs { ConvertedType::MAP } else { ConvertedType::LIST }
}

/// Whether a list's repeated group is itself a map or a list, whose annotation `parquet` would overlook.
fn is_collection_of_groups(repeated: &Type) -> bool {
    fitting_annotation(repeated) != ConvertedType::NONE && repeated.get_fields()[0].is_group()
}

/// A repeated node as a required list of three levels.
fn as_list(repeated: &TypePtr) -> Result<TypePtr> {
    let list = Type::group_type_builder(repeated.name())
        .with_repetition(Repetition::REQUIRED)
        .with_converted_type(ConvertedType::LIST)
        .with_id(id_of(repeated))
        .with_fields(vec![middle_level(repeated)?]);
    Ok(Arc::new(list.build()?))
}

/// The middle level of a list whose elements are the values of `repeated`.
fn middle_level(repeated: &TypePtr) -> Result<TypePtr> {
    if repeated.is_primitive() {
        // That is a list of two levels, which `parquet` knows.
        return Ok(normalise_leaf(repeated));
    }
    let element = Type::group_type_builder(repeated.name())
        .with_repetition(Repetition::REQUIRED)
        .with_converted_type(annotation_of(repeated))
        .with_id(id_of(repeated))
        .with_fields(repeated.get_fields().to_vec());
    let element = normalise(&Arc::new(element.build()?))?;
    let middle = Type::group_type_builder("list").with_repetition(Repetition::REPEATED);
    Ok(Arc::new(middle.with_fields(vec![element]).build()?))
}

/// A decimal that is padded to a great length has the type of one of variable length.
fn normalise_leaf(leaf: &TypePtr) -> TypePtr {
    match &**leaf {
        Type::PrimitiveType {
            basic_info,
            physical_type: Physical::FIXED_LEN_BYTE_ARRAY,
            type_length,
            scale,
            precision,
        } if *type_length > MAX_FIXED_DECIMAL_LEN && annotation_of(leaf) == ConvertedType::DECIMAL => {
            Arc::new(Type::PrimitiveType {
                basic_info: basic_info.clone(),
                physical_type: Physical::BYTE_ARRAY,
                type_length: *type_length,
                scale: *scale,
                precision: *precision,
            })
        }
        _ => leaf.clone(),
    }
}

fn each_child(group: &Type, normalise: impl Fn(&TypePtr) -> Result<TypePtr>) -> Result<Vec<TypePtr>> {
    group.get_fields().iter().map(normalise).collect()
}

/// `group` with this annotation and these children.
fn rebuilt(group: &TypePtr, annotation: ConvertedType, children: Vec<TypePtr>) -> Result<TypePtr> {
    let info = group.get_basic_info();
    if annotation != info.converted_type() {
        let builder = Type::group_type_builder(info.name())
            .with_repetition(info.repetition())
            .with_converted_type(annotation)
            .with_id(id_of(group));
        return Ok(Arc::new(builder.with_fields(children).build()?));
    }
    if children.iter().zip(group.get_fields()).all(|(new, old)| Arc::ptr_eq(new, old)) {
        return Ok(group.clone());
    }
    Ok(Arc::new(Type::GroupType { basic_info: info.clone(), fields: children }))
}

fn annotation_of(node: &Type) -> ConvertedType {
    node.get_basic_info().converted_type()
}

fn id_of(node: &Type) -> Option<i32> {
    let info = node.get_basic_info();
    info.has_id().then(|| info.id())
}

fn is_repeated(node: &Type) -> bool {
    node.get_basic_info().repetition() == Repetition::REPEATED
}

fn has_leaf(node: &Type) -> bool {
    node.is_primitive() || node.get_fields().iter().any(|child| has_leaf(child))
}
