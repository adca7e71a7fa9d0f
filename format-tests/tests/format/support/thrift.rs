//! A footer as a tree of Thrift values, for edits that no writer's API allows.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use bytes::Bytes;

use super::craft::with_footer_bytes;

/// The kinds of value that Parquet's footers have.
#[derive(Clone, Debug)]
pub(crate) enum Thrift {
    Bool(bool),
    Byte(u8),
    I16(i64),
    I32(i64),
    I64(i64),
    Binary(Vec<u8>),
    List(Vec<Thrift>),
    Struct(BTreeMap<usize, Thrift>),
}

/// The file with `edit` applied to its `FileMetaData`.
pub(crate) fn with_footer(file: &Bytes, edit: impl FnOnce(&mut Thrift)) -> Bytes {
    with_footer_bytes(file, |bytes| {
        let mut footer = Thrift::read_struct(&mut &bytes[..]);
        edit(&mut footer);
        *bytes = footer.to_bytes();
    })
}

/// The file with these key-value entries and no others.
pub(crate) fn with_key_values(file: &Bytes, entries: &[(&str, &str)]) -> Bytes {
    let entries =
        entries.iter().map(|(key, value)| Thrift::of([(1, Thrift::text(key)), (2, Thrift::text(value))]));
    with_footer(file, |footer| footer.set(5, Thrift::List(entries.collect())))
}

impl Thrift {
    /// A struct or union with these fields.
    pub(crate) fn of<const N: usize>(fields: [(usize, Self); N]) -> Self {
        Self::Struct(fields.into())
    }

    pub(crate) fn text(text: &str) -> Self {
        Self::Binary(text.into())
    }

    /// Takes a struct off the start of `bytes`.
    pub(crate) fn read_struct(bytes: &mut &[u8]) -> Self {
        const STRUCT: u8 = 12;
        Self::read(STRUCT, bytes)
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes
    }

    /// The value of a size or an offset.
    pub(crate) fn number(&self) -> usize {
        let (Self::I32(number) | Self::I64(number)) = self else { panic!("{self:?} is no number") };
        *number as usize
    }

    pub(crate) fn has(&self, id: usize) -> bool {
        matches!(self, Self::Struct(fields) if fields.contains_key(&id))
    }

    pub(crate) fn set(&mut self, id: usize, value: Self) {
        self.fields().insert(id, value);
    }

    pub(crate) fn remove(&mut self, id: usize) {
        self.fields().remove(&id).expect("the field to remove");
    }

    pub(crate) fn items(&mut self) -> &mut Vec<Self> {
        let Self::List(items) = self else { panic!("{self:?} is no list") };
        items
    }

    fn fields(&mut self) -> &mut BTreeMap<usize, Self> {
        let Self::Struct(fields) = self else { panic!("{self:?} is no struct") };
        fields
    }

    fn kind(&self) -> u8 {
        match self {
            Self::Bool(true) => 1,
            Self::Bool(false) => 2,
            Self::Byte(_) => 3,
            Self::I16(_) => 4,
            Self::I32(_) => 5,
            Self::I64(_) => 6,
            Self::Binary(_) => 8,
            Self::List(_) => 9,
            Self::Struct(_) => 12,
        }
    }

    fn read(kind: u8, bytes: &mut &[u8]) -> Self {
        match kind {
            1 | 2 => Self::Bool(kind == 1),
            3 => Self::Byte(read_byte(bytes)),
            4 => Self::I16(read_signed(bytes)),
            5 => Self::I32(read_signed(bytes)),
            6 => Self::I64(read_signed(bytes)),
            8 => {
                let len = read_unsigned(bytes) as usize;
                Self::Binary(bytes.split_off(..len).unwrap().to_vec())
            }
            9 => {
                let header = read_byte(bytes);
                let len = if header >> 4 == 15 { read_unsigned(bytes) } else { u64::from(header >> 4) };
                Self::List((0..len).map(|_| Self::read(header & 15, bytes)).collect())
            }
            12 => {
                let mut fields = BTreeMap::new();
                let mut id = 0;
                while let header @ 1.. = read_byte(bytes) {
                    id = if header >> 4 == 0 {
                        read_signed(bytes) as usize
                    } else {
                        id + usize::from(header >> 4)
                    };
                    fields.insert(id, Self::read(header & 15, bytes));
                }
                Self::Struct(fields)
            }
            _ => panic!("no footer of these tests has Thrift's type {kind}"),
        }
    }

    /// Lengths and field numbers are always written in their long forms.
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Bool(_) => {}
            Self::Byte(byte) => out.push(*byte),
            Self::I16(number) | Self::I32(number) | Self::I64(number) => write_signed(*number, out),
            Self::Binary(bytes) => {
                write_unsigned(bytes.len() as u64, out);
                out.extend(bytes);
            }
            Self::List(items) => {
                out.push(0xF0 | items.first().map_or(12, Self::kind));
                write_unsigned(items.len() as u64, out);
                for item in items {
                    item.write(out);
                }
            }
            Self::Struct(fields) => {
                for (id, value) in fields {
                    out.push(value.kind());
                    write_signed(*id as i64, out);
                    value.write(out);
                }
                out.push(0);
            }
        }
    }
}

/// A list's item by its position, or a struct's field by its number.
impl Index<usize> for Thrift {
    type Output = Self;

    fn index(&self, index: usize) -> &Self {
        match self {
            Self::List(items) => &items[index],
            Self::Struct(fields) => &fields[&index],
            _ => panic!("{self:?} has no parts"),
        }
    }
}

impl IndexMut<usize> for Thrift {
    fn index_mut(&mut self, index: usize) -> &mut Self {
        match self {
            Self::List(items) => &mut items[index],
            other => other.fields().get_mut(&index).expect("the field to edit"),
        }
    }
}

fn read_byte(bytes: &mut &[u8]) -> u8 {
    *bytes.split_off_first().unwrap()
}

fn read_unsigned(bytes: &mut &[u8]) -> u64 {
    let byte = read_byte(bytes);
    let rest = if byte < 0x80 { 0 } else { read_unsigned(bytes) };
    rest << 7 | u64::from(byte & 0x7F)
}

fn read_signed(bytes: &mut &[u8]) -> i64 {
    let zigzag = read_unsigned(bytes);
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}

fn write_unsigned(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn write_signed(number: i64, out: &mut Vec<u8>) {
    write_unsigned(((number << 1) ^ (number >> 63)) as u64, out);
}
