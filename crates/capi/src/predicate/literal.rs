//! The typed constants of predicates.

use pagehop::{Error, Literal, Result};

use crate::arguments::PagehopBytes;
use crate::growable::{self, Growable};

/// One of `PAGEHOP_LITERAL_*`, each of which says what fields it uses.
pub type PagehopLiteralKind = u32;

/// Compares as unknown with everything.
pub const PAGEHOP_LITERAL_NULL: PagehopLiteralKind = 0;
/// True unless `integer` is 0.
pub const PAGEHOP_LITERAL_BOOLEAN: PagehopLiteralKind = 1;
/// `integer`.
pub const PAGEHOP_LITERAL_INTEGER: PagehopLiteralKind = 2;
/// `real`.
pub const PAGEHOP_LITERAL_FLOAT: PagehopLiteralKind = 3;
/// 1 to 16 `bytes` of little-endian two's complement, divided by 10 to the power of `scale`.
pub const PAGEHOP_LITERAL_DECIMAL: PagehopLiteralKind = 4;
/// An exact number of any size, with its digits in `bytes`: "-12.50".
pub const PAGEHOP_LITERAL_NUMBER: PagehopLiteralKind = 5;
/// UTF-8 in `bytes`.
pub const PAGEHOP_LITERAL_TEXT: PagehopLiteralKind = 6;
/// `bytes`.
pub const PAGEHOP_LITERAL_BINARY: PagehopLiteralKind = 7;
/// `integer` days since 1970-01-01.
pub const PAGEHOP_LITERAL_DATE: PagehopLiteralKind = 8;
/// `integer` ticks since midnight. `scale` is 0 for seconds, 3 for milliseconds, and so on up to 9.
pub const PAGEHOP_LITERAL_TIME: PagehopLiteralKind = 9;
/// `integer` ticks since 1970-01-01, which is UTC if the column has a zone. `scale` is as for a time.
pub const PAGEHOP_LITERAL_TIMESTAMP: PagehopLiteralKind = 10;

/// A constant. Its type need not be the column's own, as long as the two compare.
#[repr(C)]
pub struct PagehopLiteral {
    size: usize,
    kind: PagehopLiteralKind,
    scale: i32,
    integer: i64,
    real: f64,
    bytes: PagehopBytes,
}

// SAFETY: it begins with its size, `kind` and `scale` fill a word together, and every field may be zero.
unsafe impl Growable for PagehopLiteral {
    const NAME: &str = "PagehopLiteral";
}

/// # Safety
///
/// As for [`growable::read_array`].
pub(super) unsafe fn read_all(first: *const PagehopLiteral, count: usize) -> Result<Vec<Literal>> {
    // SAFETY: the caller's promise is passed on.
    let literals = unsafe { growable::read_array(first, count) }?;
    literals.iter().map(PagehopLiteral::read).collect()
}

impl PagehopLiteral {
    pub(super) fn read(&self) -> Result<Literal> {
        Ok(match self.kind {
            PAGEHOP_LITERAL_NULL => Literal::Null,
            PAGEHOP_LITERAL_BOOLEAN => Literal::Boolean(self.integer != 0),
            PAGEHOP_LITERAL_INTEGER => Literal::from(self.integer),
            PAGEHOP_LITERAL_FLOAT => Literal::Float(self.real),
            PAGEHOP_LITERAL_DECIMAL => {
                Literal::decimal(self.unscaled()?, narrow(self.scale.into(), "scale")?)
            }
            PAGEHOP_LITERAL_NUMBER => Literal::Number(self.bytes.read_text("a literal's number")?.parse()?),
            PAGEHOP_LITERAL_TEXT => Literal::from(self.bytes.read_text("a literal's text")?),
            PAGEHOP_LITERAL_BINARY => Literal::from(self.bytes.read("a literal's data")?),
            PAGEHOP_LITERAL_DATE => Literal::Date(narrow(self.integer.into(), "date")?),
            PAGEHOP_LITERAL_TIME => Literal::Time(narrow(self.nanos()?, "time in nanoseconds")?),
            PAGEHOP_LITERAL_TIMESTAMP => Literal::Timestamp(self.nanos()?),
            unknown => return Err(Error::invalid(format!("{unknown} is no kind of literal"))),
        })
    }

    fn unscaled(&self) -> Result<i128> {
        let bytes = self.bytes.read("a literal's data")?;
        if !(1..=16).contains(&bytes.len()) {
            return Err(Error::invalid(format!("a decimal has 1 to 16 bytes, not {}", bytes.len())));
        }
        let is_negative = bytes[bytes.len() - 1] >= 0x80;
        let mut widened = if is_negative { [0xFF; 16] } else { [0; 16] };
        widened[..bytes.len()].copy_from_slice(bytes);
        Ok(i128::from_le_bytes(widened))
    }

    fn nanos(&self) -> Result<i128> {
        if !(0..=9).contains(&self.scale) {
            return Err(Error::invalid(format!("the scale of a time is 0 to 9, not {}", self.scale)));
        }
        let nanos_per_tick = 10_i128.pow(9 - self.scale as u32);
        Ok(i128::from(self.integer) * nanos_per_tick)
    }
}

fn narrow<T: TryFrom<i128>>(value: i128, what: &str) -> Result<T> {
    T::try_from(value).map_err(|_| Error::invalid(format!("{value} is out of range for a literal's {what}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn literal(kind: PagehopLiteralKind, integer: i64, scale: i32, bytes: &[u8]) -> Result<Literal> {
        let size = size_of::<PagehopLiteral>();
        PagehopLiteral { size, kind, scale, integer, real: 0.5, bytes: PagehopBytes::lend(bytes) }.read()
    }

    #[test]
    fn each_kind_gives_the_literal_that_sql_would() {
        let cases = [
            (literal(PAGEHOP_LITERAL_NULL, 0, 0, b""), "NULL"),
            (literal(PAGEHOP_LITERAL_BOOLEAN, 2, 0, b""), "TRUE"),
            (literal(PAGEHOP_LITERAL_INTEGER, -7, 0, b""), "-7"),
            (literal(PAGEHOP_LITERAL_FLOAT, 0, 0, b""), "0.5"),
            (literal(PAGEHOP_LITERAL_DECIMAL, 0, 2, &(-1999_i32).to_le_bytes()), "-19.99"),
            (literal(PAGEHOP_LITERAL_DECIMAL, 0, 1, &255_i128.to_le_bytes()), "25.5"),
            (literal(PAGEHOP_LITERAL_NUMBER, 0, 0, b"18446744073709551615"), "18446744073709551615"),
            (literal(PAGEHOP_LITERAL_TEXT, 0, 0, b"it's"), "'it''s'"),
            (literal(PAGEHOP_LITERAL_BINARY, 0, 0, b"\0\xFF"), "X'00FF'"),
            (literal(PAGEHOP_LITERAL_DATE, -1, 0, b""), "DATE '1969-12-31'"),
            (literal(PAGEHOP_LITERAL_TIME, 61_250, 3, b""), "TIME '00:01:01.250'"),
            (literal(PAGEHOP_LITERAL_TIMESTAMP, 253_402_300_799, 0, b""), "TIMESTAMP '9999-12-31 23:59:59'"),
        ];
        for (literal, sql) in cases {
            assert_eq!(literal.unwrap().to_string(), sql);
        }
    }

    #[test]
    fn a_value_that_does_not_fit_its_kind_is_refused() {
        let cases = [
            (literal(11, 0, 0, b""), "no kind of literal"),
            (literal(PAGEHOP_LITERAL_DECIMAL, 0, 0, b""), "1 to 16 bytes"),
            (literal(PAGEHOP_LITERAL_DECIMAL, 0, 0, &[0; 17]), "1 to 16 bytes"),
            (literal(PAGEHOP_LITERAL_DECIMAL, 0, 128, &[1]), "a literal's scale"),
            (literal(PAGEHOP_LITERAL_NUMBER, 0, 0, b"twelve"), "twelve"),
            (literal(PAGEHOP_LITERAL_TEXT, 0, 0, b"\xFF"), "not valid UTF-8"),
            (literal(PAGEHOP_LITERAL_DATE, 1 << 31, 0, b""), "a literal's date"),
            (literal(PAGEHOP_LITERAL_TIME, i64::MAX, 0, b""), "a literal's time"),
            (literal(PAGEHOP_LITERAL_TIMESTAMP, 0, 10, b""), "0 to 9"),
        ];
        for (literal, cause) in cases {
            let message = literal.unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
