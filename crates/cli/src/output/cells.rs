//! Single values as plain text and as JSON.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, Field};
use pagehop::report::{is_variant, variants_to_json};

use super::BatchSource;
use crate::failure;
use crate::text::{is_control, printable_json};

type Result<T> = std::result::Result<T, ArrowError>;

const OPTIONS: FormatOptions = FormatOptions::new().with_display_error(false);

/// A column whose dictionaries and kinds of list are resolved, so that few cases are left.
struct Cells {
    array: ArrayRef,
    /// The fields of a struct or of a map's entries, or a list's elements, which have no name.
    children: Vec<(String, Cells)>,
    /// For a list or map: where each row's elements start.
    offsets: Vec<usize>,
    /// For a variant: its path, which an error names.
    variant_path: Option<String>,
}

/// Writes the values of one [`Cells`]. It is a type of its own because Arrow's formatter borrows its array.
pub(super) struct CellWriter<'a> {
    cells: &'a Cells,
    /// `None` for nested values.
    formatter: Option<ArrayFormatter<'a>>,
    children: Vec<CellWriter<'a>>,
}

/// Calls `visit` with a writer of the rows of each batch, as the structs of their columns, and each row's index in it.
pub(super) fn for_each_row(
    batches: BatchSource,
    mut visit: impl FnMut(&CellWriter, usize) -> failure::Result<()>,
) -> failure::Result<()> {
    let mut rows_before = 0;
    for batch in batches {
        let rows: ArrayRef = Arc::new(StructArray::from(batch?));
        let cells = Cells::new(&rows, "")?;
        let writer = cells.writer()?;
        for row in 0..rows.len() {
            visit(&writer, row).map_err(|failure| failure.in_row(rows_before + row))?;
        }
        rows_before += rows.len();
    }
    Ok(())
}

impl Cells {
    /// `prefix` comes before the names of its fields in their paths.
    fn new(array: &ArrayRef, prefix: &str) -> Result<Self> {
        if let Some(simpler) = simpler_type(array) {
            return Self::new(&cast(array, &simpler)?, prefix);
        }
        let mut cells = Self::without_children(array);
        match array.data_type() {
            DataType::Struct(_) => cells.children = Self::of_fields(array.as_struct(), prefix)?,
            DataType::List(element) => {
                let list = array.as_list::<i32>();
                cells.children = vec![(String::new(), Self::of_field(element, list.values(), prefix)?)];
                cells.offsets = positions(list.offsets());
            }
            DataType::Map(..) => {
                let map = array.as_map();
                cells.children = Self::of_fields(map.entries(), prefix)?;
                cells.offsets = positions(map.offsets());
            }
            _ => {}
        }
        Ok(cells)
    }

    fn without_children(array: &ArrayRef) -> Self {
        Self { array: array.clone(), children: Vec::new(), offsets: Vec::new(), variant_path: None }
    }

    fn of_field(field: &Field, array: &ArrayRef, prefix: &str) -> Result<Self> {
        if !is_whole_variant(field) {
            return Self::new(array, prefix);
        }
        let path = prefix.strip_suffix('.').unwrap_or(prefix);
        Ok(Self { variant_path: Some(path.to_owned()), ..Self::without_children(array) })
    }

    fn of_fields(array: &StructArray, prefix: &str) -> Result<Vec<(String, Self)>> {
        let mut fields = Vec::new();
        for (field, column) in array.fields().iter().zip(array.columns()) {
            let name = field.name();
            fields.push((name.clone(), Self::of_field(field, column, &format!("{prefix}{name}."))?));
        }
        Ok(fields)
    }

    fn writer(&self) -> Result<CellWriter<'_>> {
        let is_nested = self.array.data_type().is_nested();
        let formatter = if is_nested { None } else { Some(ArrayFormatter::try_new(&self.array, &OPTIONS)?) };
        let children = self.children.iter().map(|(_, child)| child.writer()).collect::<Result<_>>()?;
        Ok(CellWriter { cells: self, formatter, children })
    }
}

/// A Parquet file's own Arrow schema may give the extension type to a struct of which only some leaves are read.
fn is_whole_variant(field: &Field) -> bool {
    let DataType::Struct(parts) = field.data_type() else { return false };
    let always_has = |name| parts.find(name).is_some_and(|(_, part)| !part.is_nullable());
    is_variant(field) && always_has("metadata") && always_has("value")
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
    /// The writers of a struct's fields.
    pub(super) fn columns(&self) -> &[Self] {
        &self.children
    }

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
        if let Some(path) = &self.cells.variant_path {
            // One at a time, since what lies under a null struct or outside a list need not be a variant.
            let json = variants_to_json(&self.cells.array.slice(row, 1))
                .map_err(|error| ArrowError::ExternalError(error.in_column(path).into()))?;
            out.push_str(&printable_json(json.value(0)));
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
