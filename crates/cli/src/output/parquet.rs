//! Parquet output, with the logical types that Arrow's do not carry.

use std::io::Write;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use pagehop::report::{Annotation, Annotations};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, LogicalType, Type as Physical, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::BatchSource;
use crate::failure::Result;

const UUID_BYTES: i32 = 16;
/// The only version of the variant encoding. Spark refuses a variant that states none.
const VARIANT_VERSION: i8 = 1;

pub(super) fn write(
    schema: &SchemaRef,
    annotations: &Annotations,
    batches: BatchSource,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let plain = ArrowSchemaConverter::new().convert(schema)?;
    let root = Annotator { annotations, path: Vec::new() }.with_fields(plain.root_schema(), None)?;
    let compression = Compression::ZSTD(ZstdLevel::default());
    let options = ArrowWriterOptions::new()
        .with_properties(WriterProperties::builder().set_compression(compression).build())
        .with_parquet_schema(SchemaDescriptor::new(root));
    let mut writer = ArrowWriter::try_new_with_options(out, schema.clone(), options)?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    writer.close()?;
    Ok(())
}

/// Copies a schema that `parquet` has made from Arrow's, in which lists and maps have the standard three levels.
struct Annotator<'a> {
    annotations: &'a Annotations,
    path: Vec<String>,
}

impl Annotator<'_> {
    fn annotated(&mut self, node: &TypePtr) -> Result<TypePtr, ParquetError> {
        let annotation = self.annotations.get(&self.path);
        if node.is_primitive() {
            return annotated_leaf(node, annotation);
        }
        match node.get_basic_info().logical_type_ref() {
            Some(LogicalType::List) => {
                let repeated = &node.get_fields()[0];
                let element = self.annotated(&repeated.get_fields()[0])?;
                group_like(node, Some(LogicalType::List), vec![group_like(repeated, None, vec![element])?])
            }
            Some(LogicalType::Map) => {
                let entries = self.with_fields(&node.get_fields()[0], None)?;
                group_like(node, Some(LogicalType::Map), vec![entries])
            }
            _ => {
                let is_whole_variant = annotation == Some(Annotation::Variant { leaves: leaf_count(node) });
                self.with_fields(node, is_whole_variant.then(|| LogicalType::variant(Some(VARIANT_VERSION))))
            }
        }
    }

    fn with_fields(&mut self, group: &Type, logical: Option<LogicalType>) -> Result<TypePtr, ParquetError> {
        let mut fields = Vec::new();
        for field in group.get_fields() {
            self.path.push(field.name().to_owned());
            fields.push(self.annotated(field)?);
            self.path.pop();
        }
        group_like(group, logical, fields)
    }
}

fn annotated_leaf(leaf: &TypePtr, annotation: Option<Annotation>) -> Result<TypePtr, ParquetError> {
    let Type::PrimitiveType { basic_info: info, physical_type, type_length, .. } = &**leaf else {
        unreachable!("a leaf is primitive");
    };
    let logical = match (annotation, physical_type, *type_length) {
        (Some(Annotation::Uuid), Physical::FIXED_LEN_BYTE_ARRAY, UUID_BYTES) => LogicalType::Uuid,
        (Some(Annotation::Json), Physical::BYTE_ARRAY, _) => LogicalType::Json,
        _ => return Ok(leaf.clone()),
    };
    let builder = Type::primitive_type_builder(info.name(), *physical_type)
        .with_repetition(info.repetition())
        .with_length(*type_length)
        .with_id(info.has_id().then(|| info.id()))
        .with_logical_type(Some(logical));
    Ok(Arc::new(builder.build()?))
}

/// A group with the name, repetition and id of `group`.
fn group_like(
    group: &Type,
    logical: Option<LogicalType>,
    fields: Vec<TypePtr>,
) -> Result<TypePtr, ParquetError> {
    let info = group.get_basic_info();
    let mut builder = Type::group_type_builder(info.name())
        .with_id(info.has_id().then(|| info.id()))
        .with_logical_type(logical)
        .with_fields(fields);
    // The root has none.
    if info.has_repetition() {
        builder = builder.with_repetition(info.repetition());
    }
    Ok(Arc::new(builder.build()?))
}

fn leaf_count(node: &Type) -> usize {
    if node.is_primitive() {
        return 1;
    }
    node.get_fields().iter().map(|field| leaf_count(field)).sum()
}
