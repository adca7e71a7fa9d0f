//! Single values as plain text and as JSON.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType};

use crate::text::is_control;

type Result<T> = std::result::Result<T, ArrowError>;

const OPTIONS: FormatOptions = FormatOptions::new().with_display_error(false);

/// A column whose dictionaries and kinds of list are resolved, so that few cases are left.
pub(super) struct Cells {
    array: ArrayRef,
    children: Vec<(String, Cells)>,
    /// For a list or map: where each row's elements start.
    offsets: Vec<usize>,
}

/// Writes the values of one [`Cells`].
pub(super) struct CellWriter<'a> {
    cells: &'a Cells,
    /// `None` for nested values.
    formatter: Option<ArrayFormatter<'a>>,
    children: Vec<CellWriter<'a>>,
}

impl Cells {
    pub(super) fn new(array: &ArrayRef) -> Result<Self> {
        use DataType as D;
        let fields = |array: &StructArray| -> Result<Vec<_>> {
            array
                .fields()
                .iter()
                .zip(array.columns())
                .map(|(field, column)| Ok((field.name().clone(), Self::new(column)?)))
                .collect()
        };
        let positions = |offsets: &[i32]| offsets.iter().map(|&offset| offset as usize).collect();
        let (children, offsets) = match array.data_type() {
            D::Dictionary(_, values) => return Self::new(&cast(array, values)?),
            D::LargeList(element)
            | D::FixedSizeList(element, _)
            | D::ListView(element)
            | D::LargeListView(element) => {
                return Self::new(&cast(array, &D::List(element.clone()))?);
            }
            // The instant is the same in any zone, so one that is unknown here is no reason to fail.
            D::Timestamp(unit, Some(_)) if ArrayFormatter::try_new(array, &OPTIONS).is_err() => {
                return Self::new(&cast(array, &D::Timestamp(*unit, Some("+00:00".into())))?);
            }
            D::Struct(_) => (fields(array.as_struct())?, Vec::new()),
            D::List(_) => {
                let list = array.as_list::<i32>();
                (vec![(String::new(), Self::new(list.values())?)], positions(list.offsets()))
            }
            D::Map(..) => (fields(array.as_map().entries())?, positions(array.as_map().offsets())),
            _ => Default::default(),
        };
        Ok(Self { array: array.clone(), children, offsets })
    }

    pub(super) fn writer(&self) -> Result<CellWriter<'_>> {
        let formatter =
            (!self.array.data_type().is_nested()).then(|| ArrayFormatter::try_new(&self.array, &OPTIONS));
        let children = self.children.iter().map(|(_, child)| child.writer()).collect::<Result<_>>()?;
        Ok(CellWriter { cells: self, formatter: formatter.transpose()?, children })
    }
}

impl CellWriter<'_> {
    pub(super) fn is_null(&self, row: usize) -> bool {
        self.cells.array.is_null(row) || self.cells.array.data_type().is_null()
    }

    /// Whether values are written bare, with no quotes.
    pub(super) fn is_bare(&self) -> bool {
        let data_type = self.cells.array.data_type();
        data_type.is_numeric() || *data_type == DataType::Boolean
    }

    /// A value that is not null: binary as hexadecimal, nested as JSON.
    pub(super) fn text(&self, row: usize, out: &mut String) -> Result<()> {
        let Some(formatter) = &self.formatter else { return self.json(row, out) };
        let start = out.len();
        formatter.value(row).write(out).or_else(|_| {
            // A date or time beyond the calendar is shown as its count of ticks.
            out.truncate(start);
            ArrayFormatter::try_new(&cast(&self.cells.array.slice(row, 1), &DataType::Int64)?, &OPTIONS)?
                .value(0)
                .write(out)
        })
    }

    pub(super) fn json(&self, row: usize, out: &mut String) -> Result<()> {
        let elements = || self.cells.offsets[row]..self.cells.offsets[row + 1];
        match self.cells.array.data_type() {
            _ if self.is_null(row) => out.push_str("null"),
            DataType::Struct(_) => self.json_object(row, out)?,
            DataType::List(_) => {
                sequence(['[', ']'], elements(), out, |element, out| self.children[0].json(element, out))?
            }
            // Keys need not be strings, nor differ, so a map is a list of its entries.
            DataType::Map(..) => {
                sequence(['[', ']'], elements(), out, |entry, out| self.json_object(entry, out))?
            }
            _ => {
                let start = out.len();
                self.text(row, out)?;
                // JSON has no NaN or infinity.
                if !self.is_bare() || out[start..].ends_with(['N', 'f']) {
                    json_string(&out.split_off(start), out);
                }
            }
        }
        Ok(())
    }

    fn json_object(&self, row: usize, out: &mut String) -> Result<()> {
        sequence(
            ['{', '}'],
            self.cells.children.iter().zip(&self.children),
            out,
            |((name, _), field), out| {
                json_string(name, out);
                out.push(':');
                field.json(row, out)
            },
        )
    }
}

fn sequence<T>(
    [open, close]: [char; 2],
    items: impl Iterator<Item = T>,
    out: &mut String,
    write: impl Fn(T, &mut String) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (index, item) in items.enumerate() {
        out.push_str(if index == 0 { "" } else { "," });
        write(item, out)?;
    }
    out.push(close);
    Ok(())
}

/// Escapes more than JSON demands: everything that a terminal would act on.
fn json_string(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(character.escape_default()),
            _ if is_control(character) => write!(out, "\\u{:04x}", u32::from(character)).unwrap_or_default(),
            _ => out.push(character),
        }
    }
    out.push('"');
}
