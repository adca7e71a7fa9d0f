//! Just enough of Thrift's compact protocol to read page headers and to vet a footer.

/// Why Thrift bytes cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThriftError {
    /// More bytes might complete the value.
    Truncated,
    /// No continuation could be valid.
    Malformed,
}

type Result<T> = std::result::Result<T, ThriftError>;

/// Parquet's own structs nest less than ten deep.
const MAX_SKIP_DEPTH: u8 = 32;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
const UUID: u8 = 13;

/// The announcement of a struct's field or a list's element, whose value comes next.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The field's number in its struct; 0 for a list's element.
    pub id: i16,
    kind: u8,
}

/// A position in Thrift bytes.
#[derive(Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    /// The announcement to pass for the outermost struct, which has none.
    pub const ROOT: Field = Field { id: 0, kind: STRUCT };

    /// Starts at the first of `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// How many bytes are unread.
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    /// Reads a struct. `visit` must read or [`skip`](Self::skip) each field it is given.
    pub fn read_struct(
        &mut self,
        field: Field,
        mut visit: impl FnMut(&mut Self, Field) -> Result<()>,
    ) -> Result<()> {
        expect(field.kind == STRUCT)?;
        let mut id = 0;
        while let Some(field) = self.next_field(id)? {
            id = field.id;
            visit(self, field)?;
        }
        Ok(())
    }

    /// The announcement that follows the field numbered `previous`, or `None` at the struct's end.
    pub fn next_field(&mut self, previous: i16) -> Result<Option<Field>> {
        let byte = self.take(1)?[0];
        let id = match byte >> 4 {
            0 if byte == 0 => return Ok(None),
            0 => i16::try_from(self.zigzag()?).ok(),
            delta => previous.checked_add(delta.into()),
        };
        Ok(Some(Field { id: id.ok_or(ThriftError::Malformed)?, kind: byte & 15 }))
    }

    /// Reads a list. `visit` must read or skip each element it is given.
    pub fn read_list(
        &mut self,
        field: Field,
        mut visit: impl FnMut(&mut Self, Field) -> Result<()>,
    ) -> Result<()> {
        expect(matches!(field.kind, LIST | SET))?;
        let byte = self.take(1)?[0];
        let len = if byte >> 4 == 15 { self.varint()? } else { u64::from(byte >> 4) };
        // Every element takes at least one byte, so a false length ends with the input.
        (0..len).try_for_each(|_| visit(self, element(byte & 15)))
    }

    /// Reads an `i32` or an enum.
    pub fn read_i32(&mut self, field: Field) -> Result<i32> {
        expect(field.kind == I32)?;
        i32::try_from(self.zigzag()?).map_err(|_| ThriftError::Malformed)
    }

    /// Reads a boolean field.
    pub fn read_bool(&mut self, field: Field) -> Result<bool> {
        expect(matches!(field.kind, TRUE | FALSE)).map(|()| field.kind == TRUE)
    }

    /// Passes over a value of any type.
    pub fn skip(&mut self, field: Field) -> Result<()> {
        self.skip_within(field, MAX_SKIP_DEPTH)
    }

    fn skip_within(&mut self, field: Field, depth: u8) -> Result<()> {
        let depth = depth.checked_sub(1).ok_or(ThriftError::Malformed)?;
        let skip_inner = |reader: &mut Self, inner| reader.skip_within(inner, depth);
        let len = match field.kind {
            TRUE | FALSE => 0,
            BYTE => 1,
            DOUBLE => 8,
            UUID => 16,
            BINARY => self.varint()?,
            I16 | I32 | I64 => return self.varint().map(drop),
            STRUCT => return self.read_struct(field, skip_inner),
            LIST | SET => return self.read_list(field, skip_inner),
            MAP => {
                let len = self.varint()?;
                let kinds = if len == 0 { 0 } else { self.take(1)?[0] };
                let mut entries = (0..len).flat_map(|_| [kinds >> 4, kinds & 15]);
                return entries.try_for_each(|kind| skip_inner(self, element(kind)));
            }
            _ => return Err(ThriftError::Malformed),
        };
        self.take(len.try_into().map_err(|_| ThriftError::Malformed)?).map(drop)
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or(ThriftError::Truncated)
    }

    fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.take(1)?[0];
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(ThriftError::Malformed)
    }

    fn zigzag(&mut self) -> Result<i64> {
        self.varint().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }
}

/// A boolean takes a byte of its own in a collection, but none as a field.
fn element(kind: u8) -> Field {
    Field { id: 0, kind: if matches!(kind, TRUE | FALSE) { BYTE } else { kind } }
}

fn expect(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(ThriftError::Malformed) }
}
