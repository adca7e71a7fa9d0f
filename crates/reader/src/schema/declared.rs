//! What a footer declares apart from its rows, read without judging it.
//!
//! A field of the wrong Thrift type counts as absent, and text that is not UTF-8 is kept with
//! replacement characters. The field numbers are those of `parquet.thrift`.

use std::borrow::Cow;

use pagehop_page_reader::thrift::{Field, Kind, Reader, ThriftError};
use parquet::basic::{ColumnOrder, LogicalType, SortOrder, TimeUnit};
use parquet::file::metadata::KeyValue;

type Result<T = ()> = std::result::Result<T, ThriftError>;

/// Stands for an enum's value that is given, but not as a number. No enum has it.
const UNREADABLE: i32 = i32::MIN;

/// The fields of Thrift's `FileMetaData` that do not speak of rows.
#[derive(Default)]
pub(super) struct Declared<'a> {
    /// The schema's tree, in depth-first order.
    pub(super) elements: Vec<Element<'a>>,
    pub(super) key_values: Vec<KeyValue>,
    pub(super) created_by: Option<String>,
    /// A type-defined order is not yet resolved by its column's type.
    pub(super) column_orders: Vec<ColumnOrder>,
}

/// Thrift's `SchemaElement`, with its enums as numbers.
#[derive(Default)]
pub(super) struct Element<'a> {
    pub(super) name: Cow<'a, str>,
    pub(super) physical: Option<i32>,
    pub(super) length: Option<i32>,
    pub(super) repetition: Option<i32>,
    pub(super) children: usize,
    pub(super) converted: Option<i32>,
    /// The logical type's, if that has one. So is the precision.
    pub(super) scale: Option<i32>,
    pub(super) precision: Option<i32>,
    pub(super) id: Option<i32>,
    pub(super) logical: Option<Logical>,
}

/// Thrift's `LogicalType`.
pub(super) enum Logical {
    Known(LogicalType),
    /// Its scale and precision are the element's.
    Decimal,
    /// Of a later version of the format, or incomplete.
    Unrecognised,
}

impl<'a> Declared<'a> {
    /// Fails only if `footer` is not Thrift.
    pub(super) fn read(footer: &'a [u8]) -> Result<Self> {
        let mut declared = Self::default();
        Reader::new(footer).read_struct(Reader::ROOT, |reader, field| {
            match field.id {
                2 => declared.elements = list(reader, field, |reader, item| element(reader, item, footer))?,
                5 => declared.key_values = list(reader, field, key_value)?.into_iter().flatten().collect(),
                6 => declared.created_by = text(reader, field)?.map(Cow::into_owned),
                7 => declared.column_orders = list(reader, field, column_order)?,
                _ => reader.skip(field)?,
            }
            Ok(())
        })?;
        Ok(declared)
    }
}

fn element<'a>(reader: &mut Reader<'a>, item: Field, footer: &[u8]) -> Result<Element<'a>> {
    let mut element = Element::default();
    let mut parameters = Parameters::default();
    fields(reader, item, |reader, field| {
        match field.id {
            1 => element.physical = number(reader, field, footer)?.or(Some(UNREADABLE)),
            2 => element.length = number(reader, field, footer)?,
            3 => element.repetition = number(reader, field, footer)?.or(Some(UNREADABLE)),
            4 => element.name = text(reader, field)?.unwrap_or_default(),
            5 => element.children = number(reader, field, footer)?.unwrap_or(0).max(0) as usize,
            6 => element.converted = number(reader, field, footer)?.or(Some(UNREADABLE)),
            7 => element.scale = number(reader, field, footer)?,
            8 => element.precision = number(reader, field, footer)?,
            9 => element.id = number(reader, field, footer)?,
            10 => fields(reader, field, |reader, member| {
                parameters = Parameters::read(reader, member, footer)?;
                element.logical = Some(parameters.logical_type(member.id).unwrap_or(Logical::Unrecognised));
                Ok(())
            })?,
            _ => reader.skip(field)?,
        }
        Ok(())
    })?;
    if matches!(element.logical, Some(Logical::Decimal)) {
        let [scale, precision] = parameters.numbers;
        element.scale = scale.or(element.scale);
        element.precision = precision.or(element.precision);
    }
    Ok(element)
}

/// Fields 1 and 2 of a logical type, by their kinds.
#[derive(Default)]
struct Parameters {
    numbers: [Option<i32>; 2],
    /// Whether a time is in UTC, or an integer signed.
    flag: Option<bool>,
    unit: Option<TimeUnit>,
}

impl Parameters {
    fn read(reader: &mut Reader, member: Field, footer: &[u8]) -> Result<Self> {
        let mut parameters = Self::default();
        fields(reader, member, |reader, field| {
            match (field.id, field.kind) {
                (1 | 2, Kind::TRUE | Kind::FALSE) => parameters.flag = Some(reader.read_bool(field)?),
                (2, Kind::STRUCT) => {
                    parameters.unit = match union_member(reader, field)? {
                        Some(1) => Some(TimeUnit::MILLIS),
                        Some(2) => Some(TimeUnit::MICROS),
                        Some(3) => Some(TimeUnit::NANOS),
                        _ => None,
                    };
                }
                (1, _) => parameters.numbers[0] = number(reader, field, footer)?,
                (2, _) => parameters.numbers[1] = number(reader, field, footer)?,
                _ => reader.skip(field)?,
            }
            Ok(())
        })?;
        Ok(parameters)
    }

    /// The union's `member` with these parameters. Those that no scan depends on are left out.
    fn logical_type(&self, member: i16) -> Option<Logical> {
        Some(Logical::Known(match member {
            1 => LogicalType::String,
            2 => LogicalType::Map,
            3 => LogicalType::List,
            4 => LogicalType::Enum,
            5 => return Some(Logical::Decimal),
            6 => LogicalType::Date,
            7 => LogicalType::time(self.flag?, self.unit?),
            8 => LogicalType::timestamp(self.flag?, self.unit?),
            10 => match self.numbers[0]? {
                bits @ (8 | 16 | 32 | 64) => LogicalType::integer(bits as i8, self.flag?),
                _ => return None,
            },
            11 => LogicalType::Unknown,
            12 => LogicalType::Json,
            13 => LogicalType::Bson,
            14 => LogicalType::Uuid,
            15 => LogicalType::Float16,
            16 => LogicalType::variant(self.numbers[0].and_then(|version| version.try_into().ok())),
            17 => LogicalType::geometry(None),
            18 => LogicalType::geography(None, None),
            _ => return None,
        }))
    }
}

/// `None` unless the entry has both a key and a value.
fn key_value(reader: &mut Reader, item: Field) -> Result<Option<KeyValue>> {
    let mut key = None;
    let mut value = None;
    fields(reader, item, |reader, field| {
        match field.id {
            1 => key = text(reader, field)?,
            2 => value = text(reader, field)?,
            _ => reader.skip(field)?,
        }
        Ok(())
    })?;
    Ok(key.zip(value).map(|(key, value)| KeyValue::new(key.into_owned(), value.into_owned())))
}

fn column_order(reader: &mut Reader, item: Field) -> Result<ColumnOrder> {
    Ok(match union_member(reader, item)? {
        Some(1) => ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::SIGNED),
        Some(2) => ColumnOrder::IEEE_754_TOTAL_ORDER,
        Some(3) => ColumnOrder::INT96_TIMESTAMP_ORDER,
        _ => ColumnOrder::UNKNOWN,
    })
}

/// The number of the member that a union holds, if it holds exactly one.
fn union_member(reader: &mut Reader, union: Field) -> Result<Option<i16>> {
    let mut member = None;
    let mut count = 0_usize;
    fields(reader, union, |reader, field| {
        member = Some(field.id);
        count += 1;
        reader.skip(field)
    })?;
    Ok(if count == 1 { member } else { None })
}

/// Visits the fields of a struct. Any other value has none.
fn fields<'a>(
    reader: &mut Reader<'a>,
    value: Field,
    visit: impl FnMut(&mut Reader<'a>, Field) -> Result,
) -> Result {
    if value.kind == Kind::STRUCT { reader.read_struct(value, visit) } else { reader.skip(value) }
}

/// The items of a list. Any other value has none.
fn list<'a, T>(
    reader: &mut Reader<'a>,
    value: Field,
    mut read_item: impl FnMut(&mut Reader<'a>, Field) -> Result<T>,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    if !matches!(value.kind, Kind::LIST | Kind::SET) {
        reader.skip(value)?;
        return Ok(items);
    }
    reader.read_list(value, |reader, item| {
        items.push(read_item(reader, item)?);
        Ok(())
    })?;
    Ok(items)
}

fn text<'a>(reader: &mut Reader<'a>, value: Field) -> Result<Option<Cow<'a, str>>> {
    if value.kind != Kind::BINARY {
        reader.skip(value)?;
        return Ok(None);
    }
    let bytes = reader.read_binary(value)?;
    // The strict check is much the quicker on a long embedded schema.
    match str::from_utf8(bytes) {
        Ok(text) => Ok(Some(Cow::Borrowed(text))),
        Err(_) => Ok(Some(String::from_utf8_lossy(bytes))),
    }
}

/// An integer of any width, cut to the range of 32 bits. `footer` is what `reader` reads.
fn number(reader: &mut Reader, value: Field, footer: &[u8]) -> Result<Option<i32>> {
    if matches!(value.kind, Kind::I16 | Kind::I32 | Kind::I64) {
        return Ok(Some(reader.read_integer(value)?.clamp(i32::MIN.into(), i32::MAX.into()) as i32));
    }
    reader.skip(value)?;
    if value.kind != Kind::BYTE {
        return Ok(None);
    }
    // The byte that was just skipped.
    Ok(Some(footer[reader.position() - 1].cast_signed().into()))
}
