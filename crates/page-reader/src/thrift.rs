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
        // The high half is the step from the previous field's number, or 0 if the number follows in full.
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
        // The high half is the length, or 15 if the length follows in full.
        let len = if byte >> 4 == 15 { self.varint()? } else { u64::from(byte >> 4) };
        // Every element takes at least one byte, so a false length ends with the input.
        for _ in 0..len {
            visit(self, element(byte & 15))?;
        }
        Ok(())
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
        expect(matches!(field.kind, Kind::TRUE | Kind::FALSE))?;
        Ok(field.kind == Kind::TRUE)
    }

    /// Passes over a value of any type.
    #[inline(always)]
    pub fn skip(&mut self, field: Field) -> Result<()> {
        self.skip_within(field, MAX_SKIP_DEPTH)
    }

    /// Skipping is most of the work of opening a footer, so the commonest kinds are handled inline.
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
            Kind::MAP => self.skip_map(depth),
            Kind::BYTE => self.take(1).map(drop),
            Kind::DOUBLE => self.take(8).map(drop),
            Kind::UUID => self.take(16).map(drop),
            _ => Err(ThriftError::Malformed),
        }
    }

    fn skip_map(&mut self, depth: u8) -> Result<()> {
        let len = self.varint()?;
        if len == 0 {
            return Ok(());
        }
        let kinds = self.take(1)?[0];
        for _ in 0..len {
            self.skip_within(element(kinds >> 4), depth)?;
            self.skip_within(element(kinds & 15), depth)?;
        }
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;

    /// A struct with a list of two booleans, a map of one string to a double, and the `i32` -3 as field 300.
    const STRUCT: &[u8] = b"\x19\x21\x01\x02\x1B\x01\x87\x02hi12345678\x05\xD8\x04\x05\x00";

    fn field_300(bytes: &[u8]) -> Result<Option<i32>> {
        let mut found = None;
        Reader::new(bytes).read_struct(Reader::ROOT, |reader, field| {
            if field.id != 300 {
                return reader.skip(field);
            }
            found = Some(reader.read_i32(field)?);
            Ok(())
        })?;
        Ok(found)
    }

    #[test]
    fn unknown_fields_are_skipped_and_every_cut_is_truncation() {
        assert_eq!(field_300(STRUCT), Ok(Some(-3)));
        for len in 0..STRUCT.len() {
            assert_eq!(field_300(&STRUCT[..len]), Err(ThriftError::Truncated), "{len} bytes");
        }
    }
}
