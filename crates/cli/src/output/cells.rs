//! Single values as plain text and as JSON.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType};

use crate::failure;
use crate::text::is_control;

type Result<T> = std::result::Result<T, ArrowError>;

const OPTIONS: FormatOptions = FormatOptions::new().with_display_error(false);

/// A column whose dictionaries and kinds of list are resolved, so that few cases are left.
pub(super) struct Cells {
    array: ArrayRef,
    /// The fields of a struct or of a map's entries, or a list's elements, which have no name.
    children: Vec<(String, Cells)>,
    /// For a list or map: where each row's elements start.
    offsets: Vec<usize>,
}

/// Writes the values of one [`Cells`]. It is a type of its own because Arrow's formatter borrows its array.
pub(super) struct CellWriter<'a> {
    cells: &'a Cells,
    /// `None` for nested values.
    formatter: Option<ArrayFormatter<'a>>,
    children: Vec<CellWriter<'a>>,
}

/// Calls `visit` with a writer for each of the batch's columns, and each row's index.
pub(super) fn for_each_row(
    batch: &RecordBatch,
    mut visit: impl FnMut(&[CellWriter], usize) -> failure::Result<()>,
) -> failure::Result<()> {
    let columns = batch.columns().iter().map(Cells::new).collect::<Result<Vec<_>>>()?;
    let writers = columns.iter().map(Cells::writer).collect::<Result<Vec<_>>>()?;
    for row in 0..batch.num_rows() {
        visit(&writers, row)?;
    }
    Ok(())
}

impl Cells {
    pub(super) fn new(array: &ArrayRef) -> Result<Self> {
        if let Some(simpler) = simpler_type(array) {
            return Self::new(&cast(array, &simpler)?);
        }
        let mut cells = Self { array: array.clone(), children: Vec::new(), offsets: Vec::new() };
        match array.data_type() {
            DataType::Struct(_) => cells.children = Self::of_fields(array.as_struct())?,
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                cells.children = vec![(String::new(), Self::new(list.values())?)];
                cells.offsets = positions(list.offsets());
            }
            DataType::Map(..) => {
                let map = array.as_map();
                cells.children = Self::of_fields(map.entries())?;
                cells.offsets = positions(map.offsets());
            }
            _ => {}
        }
        Ok(cells)
    }

    fn of_fields(array: &StructArray) -> Result<Vec<(String, Self)>> {
        let mut fields = Vec::new();
        for (field, column) in array.fields().iter().zip(array.columns()) {
            fields.push((field.name().clone(), Self::new(column)?));
        }
        Ok(fields)
    }

    pub(super) fn writer(&self) -> Result<CellWriter<'_>> {
        let is_nested = self.array.data_type().is_nested();
        let formatter = if is_nested { None } else { Some(ArrayFormatter::try_new(&self.array, &OPTIONS)?) };
        let children = self.children.iter().map(|(_, child)| child.writer()).collect::<Result<_>>()?;
        Ok(CellWriter { cells: self, formatter, children })
    }
}

/// The type to cast an array to before it is written, if any.
fn simpler_type(array: &ArrayRef) -> Option<DataType> {
    match array.data_type() {
        DataType::Dictionary(_, values) => Some(values.as_ref().clone()),
        DataType::LargeList(element)
        | DataType::FixedSizeList(element, _)
        | DataType::ListView(element)
        | DataType::LargeListView(element) => Some(DataType::List(element.clone())),
        // The instant is the same in any zone, so one that is unknown here is no reason to fail.
        DataType::Timestamp(unit, Some(_)) if ArrayFormatter::try_new(array, &OPTIONS).is_err() => {
            Some(DataType::Timestamp(*unit, Some("+00:00".into())))
        }
        _ => None,
    }
}

fn positions(offsets: &[i32]) -> Vec<usize> {
    offsets.iter().map(|&offset| offset as usize).collect()
}

impl CellWriter<'_> {
    pub(super) fn is_null(&self, row: usize) -> bool {
        self.cells.array.is_null(row) || self.cells.array.data_type().is_null()
    }

    /// Whether values are written with no quotes around them.
    pub(super) fn is_unquoted(&self) -> bool {
        let data_type = self.cells.array.data_type();
        data_type.is_numeric() || *data_type == DataType::Boolean
    }

    /// Whether values are text, or bytes whose hexadecimal may look like a number.
    pub(super) fn is_text(&self) -> bool {
        use DataType::*;
        matches!(
            self.cells.array.data_type(),
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_)
        )
    }

    /// Appends a value that is not null: binary as hexadecimal, nested as JSON.
    pub(super) fn write_text(&self, row: usize, out: &mut String) -> Result<()> {
        let Some(formatter) = &self.formatter else {
            return self.write_json(row, out);
        };
        let start = out.len();
        if formatter.value(row).write(out).is_ok() {
            return Ok(());
        }
        // A date or time beyond the calendar is shown as its count of ticks.
        out.truncate(start);
        let ticks = cast(&self.cells.array.slice(row, 1), &DataType::Int64)?;
        ArrayFormatter::try_new(&ticks, &OPTIONS)?.value(0).write(out)
    }

    pub(super) fn write_json(&self, row: usize, out: &mut String) -> Result<()> {
        if self.is_null(row) {
            out.push_str("null");
            return Ok(());
        }
        match self.cells.array.data_type() {
            DataType::Struct(_) => self.write_json_object(row, out),
            DataType::List(_) | DataType::Map(..) => self.write_json_array(row, out),
            _ => self.write_json_scalar(row, out),
        }
    }

    fn write_json_object(&self, row: usize, out: &mut String) -> Result<()> {
        out.push('{');
        for (index, field) in self.children.iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            let (name, _) = &self.cells.children[index];
            write_json_string(name, out);
            out.push(':');
            field.write_json(row, out)?;
        }
        out.push('}');
        Ok(())
    }

    /// A map is written as a list of its entries, since its keys need not be strings, nor differ.
    fn write_json_array(&self, row: usize, out: &mut String) -> Result<()> {
        let is_map = matches!(self.cells.array.data_type(), DataType::Map(..));
        let first = self.cells.offsets[row];
        out.push('[');
        for element in first..self.cells.offsets[row + 1] {
            if element > first {
                out.push(',');
            }
            if is_map {
                self.write_json_object(element, out)?;
            } else {
                self.children[0].write_json(element, out)?;
            }
        }
        out.push(']');
        Ok(())
    }

    fn write_json_scalar(&self, row: usize, out: &mut String) -> Result<()> {
        let start = out.len();
        self.write_text(row, out)?;
        // JSON has no numbers for these, so they become strings.
        let is_nan_or_infinite = matches!(&out[start..], "NaN" | "inf" | "-inf");
        if !self.is_unquoted() || is_nan_or_infinite {
            let text = out.split_off(start);
            write_json_string(&text, out);
        }
        Ok(())
    }
}

/// Escapes more than JSON demands: everything that a terminal would act on.
fn write_json_string(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        if matches!(character, '"' | '\\' | '\n' | '\r' | '\t') {
            out.extend(character.escape_default());
        } else if is_control(character) {
            write!(out, "\\u{:04x}", u32::from(character)).expect("writing to a string cannot fail");
        } else {
            out.push(character);
        }
    }
    out.push('"');
}
