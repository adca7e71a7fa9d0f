//! Just enough of Thrift's compact protocol to read page headers and footers.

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

/// A value's type on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(pub u8);

#[allow(missing_docs, reason = "these are Thrift's own names")]
impl Kind {
    pub const TRUE: Self = Self(1);
    pub const FALSE: Self = Self(2);
    pub const BYTE: Self = Self(3);
    pub const I16: Self = Self(4);
    pub const I32: Self = Self(5);
    pub const I64: Self = Self(6);
    pub const DOUBLE: Self = Self(7);
    pub const BINARY: Self = Self(8);
    pub const LIST: Self = Self(9);
    pub const SET: Self = Self(10);
    pub const MAP: Self = Self(11);
    pub const STRUCT: Self = Self(12);
    pub const UUID: Self = Self(13);
}

/// The announcement of a struct's field or a list's element, whose value comes next.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The field's number in its struct; 0 for a list's element.
    pub id: i16,
    /// The type of its value.
    pub kind: Kind,
}

/// A position in Thrift bytes.
#[derive(Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    len: usize,
}

impl<'a> Reader<'a> {
    /// The announcement to pass for the outermost struct, which has none.
    pub const ROOT: Field = Field { id: 0, kind: Kind::STRUCT };

    /// Starts at the first of `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, len: bytes.len() }
    }

    /// How many bytes have been read.
    pub fn position(&self) -> usize {
        self.len - self.rest.len()
    }

    /// Reads a struct. `visit` must read or [`skip`](Self::skip) each field it is given.
    pub fn read_struct(
        &mut self,
        field: Field,
        mut visit: impl FnMut(&mut Self, Field) -> Result<()>,
    ) -> Result<()> {
        expect(field.kind == Kind::STRUCT)?;
        let mut id = 0;
        while let Some(field) = self.next_field(id)? {
            id = field.id;
            visit(self, field)?;
        }
        Ok(())
    }

    /// The announcement that follows the field numbered `previous`, or `None` at the struct's end.
    #[inline(always)]
    fn next_field(&mut self, previous: i16) -> Result<Option<Field>> {
        let byte = self.take(1)?[0];
        let id = match byte >> 4 {
            0 if byte == 0 => return Ok(None),
            0 => i16::try_from(self.zigzag()?).ok(),
            delta => previous.checked_add(delta.into()),
        };
        Ok(Some(Field { id: id.ok_or(ThriftError::Malformed)?, kind: Kind(byte & 15) }))
    }

    /// Reads a list. `visit` must read or skip each element it is given.
    pub fn read_list(
        &mut self,
        field: Field,
        mut visit: impl FnMut(&mut Self, Field) -> Result<()>,
    ) -> Result<()> {
        expect(matches!(field.kind, Kind::LIST | Kind::SET))?;
        let byte = self.take(1)?[0];
        let len = if byte >> 4 == 15 { self.varint()? } else { u64::from(byte >> 4) };
        // Every element takes at least one byte, so a false length ends with the input.
        (0..len).try_for_each(|_| visit(self, element(byte & 15)))
    }

    /// Reads an `i32` or an enum.
    pub fn read_i32(&mut self, field: Field) -> Result<i32> {
        expect(field.kind == Kind::I32)?;
        i32::try_from(self.zigzag()?).map_err(|_| ThriftError::Malformed)
    }

    /// Reads an integer of any width.
    #[inline]
    pub fn read_integer(&mut self, field: Field) -> Result<i64> {
        expect(matches!(field.kind, Kind::I16 | Kind::I32 | Kind::I64))?;
        self.zigzag()
    }

    /// Reads a string or binary.
    #[inline(always)]
    pub fn read_binary(&mut self, field: Field) -> Result<&'a [u8]> {
        expect(field.kind == Kind::BINARY)?;
        let len = self.varint()?;
        self.take(len.try_into().map_err(|_| ThriftError::Malformed)?)
    }

    /// Reads a boolean field.
    pub fn read_bool(&mut self, field: Field) -> Result<bool> {
        expect(matches!(field.kind, Kind::TRUE | Kind::FALSE)).map(|()| field.kind == Kind::TRUE)
    }

    /// Passes over a value of any type.
    #[inline(always)]
    pub fn skip(&mut self, field: Field) -> Result<()> {
        self.skip_within(field, MAX_SKIP_DEPTH)
    }

    #[inline(always)]
    fn skip_within(&mut self, field: Field, depth: u8) -> Result<()> {
        match field.kind {
            Kind::I16 | Kind::I32 | Kind::I64 => self.varint().map(drop),
            Kind::BINARY => self.read_binary(field).map(drop),
            Kind::TRUE | Kind::FALSE => Ok(()),
            _ => self.skip_other(field, depth.checked_sub(1).ok_or(ThriftError::Malformed)?),
        }
    }

    fn skip_other(&mut self, field: Field, depth: u8) -> Result<()> {
        match field.kind {
            Kind::STRUCT => self.read_struct(
                field,
                #[inline(always)]
                |reader, inner| reader.skip_within(inner, depth),
            ),
            Kind::LIST | Kind::SET => self.read_list(
                field,
                #[inline(always)]
                |reader, inner| reader.skip_within(inner, depth),
            ),
            Kind::MAP => {
                let len = self.varint()?;
                let kinds = if len == 0 { 0 } else { self.take(1)?[0] };
                let mut entries = (0..len).flat_map(|_| [kinds >> 4, kinds & 15]);
                entries.try_for_each(|kind| self.skip_within(element(kind), depth))
            }
            Kind::BYTE => self.take(1).map(drop),
            Kind::DOUBLE => self.take(8).map(drop),
            Kind::UUID => self.take(16).map(drop),
            _ => Err(ThriftError::Malformed),
        }
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or(ThriftError::Truncated)
    }

    #[inline(always)]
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

    #[inline(always)]
    fn zigzag(&mut self) -> Result<i64> {
        self.varint().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }
}

/// A boolean takes a byte of its own in a collection, but none as a field.
#[inline]
fn element(kind: u8) -> Field {
    let kind = Kind(kind);
    Field { id: 0, kind: if matches!(kind, Kind::TRUE | Kind::FALSE) { Kind::BYTE } else { kind } }
}

#[inline]
fn expect(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(ThriftError::Malformed) }
}
