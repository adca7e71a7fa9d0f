//! An aligned table, and JSON.

use std::io::{self, Write};

use arrow_schema::Schema;

use super::BatchSource;
use super::cells::{CellWriter, for_each_row};
use crate::failure::Result;
use crate::text::{Grid, printable};

/// A table's columns are as wide as this many first rows need.
const MEASURED_ROWS: usize = 1000;
const TABLE_SEPARATOR: &str = " │ ";

/// Holds back the first rows until they have given the columns their widths, and then writes rows as they come.
pub(super) fn write_table(schema: &Schema, batches: BatchSource, out: &mut dyn Write) -> Result<()> {
    let header = schema.fields().iter().map(|field| printable(field.name()).into_owned()).collect();
    let mut first_lines = vec![header];
    let mut grid: Option<Grid> = None;
    for_each_row(batches, |rows, row| {
        let cells = table_cells(rows.columns(), row)?;
        if let Some(grid) = &grid {
            writeln!(out, "{}", grid.line(&cells, TABLE_SEPARATOR))?;
            return Ok(());
        }
        first_lines.push(cells);
        if first_lines.len() > MEASURED_ROWS {
            grid = Some(start_table(schema, &first_lines, out)?);
        }
        Ok(())
    })?;
    if grid.is_none() {
        start_table(schema, &first_lines, out)?;
    }
    Ok(())
}

/// Writes the header, which is the first of `lines`, and the rows after it. Returns the grid that fits them.
fn start_table(schema: &Schema, lines: &[Vec<String>], out: &mut dyn Write) -> Result<Grid> {
    let grid = Grid::fitting(lines, |column| schema.field(column).data_type().is_numeric());
    writeln!(out, "{}", grid.line(&lines[0], TABLE_SEPARATOR))?;
    writeln!(out, "{}", grid.rule())?;
    for cells in &lines[1..] {
        writeln!(out, "{}", grid.line(cells, TABLE_SEPARATOR))?;
    }
    Ok(grid)
}

fn table_cells(columns: &[CellWriter], row: usize) -> Result<Vec<String>> {
    let mut cells = Vec::with_capacity(columns.len());
    for column in columns {
        if column.is_null(row) {
            cells.push("NULL".to_owned());
        } else {
            let mut text = String::new();
            column.write_text(row, &mut text)?;
            cells.push(printable(&text).into_owned());
        }
    }
    Ok(cells)
}

pub(super) fn write_json_lines(batches: BatchSource, out: &mut dyn Write) -> Result<()> {
    for_each_object(batches, |object| writeln!(out, "{object}"))
}

pub(super) fn write_json_array(batches: BatchSource, out: &mut dyn Write) -> Result<()> {
    write!(out, "[")?;
    let mut separator = "";
    for_each_object(batches, |object| {
        write!(out, "{separator}\n{object}")?;
        separator = ",";
        Ok(())
    })?;
    writeln!(out, "\n]")?;
    Ok(())
}

/// Calls `visit` with each row as a JSON object.
fn for_each_object(batches: BatchSource, mut visit: impl FnMut(&str) -> io::Result<()>) -> Result<()> {
    let mut object = String::new();
    for_each_row(batches, |rows, row| {
        object.clear();
        rows.write_json(row, &mut object)?;
        Ok(visit(&object)?)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Arc;

    use arrow_array::{Array, ArrayRef, BinaryArray, RecordBatch, StructArray};
    use arrow_schema::Field;

    use super::*;

    /// The column `outer`, whose field `v` holds variants with these values. Its second row is null.
    fn batch(values: [&[u8]; 3]) -> RecordBatch {
        let no_names: &[u8] = &[1, 0, 0];
        let value: ArrayRef = Arc::new(BinaryArray::from_iter_values(values));
        let metadata: ArrayRef = Arc::new(BinaryArray::from_iter_values([no_names; 3]));
        let variants = StructArray::try_from(vec![("value", value), ("metadata", metadata)]).unwrap();
        let extension = [("ARROW:extension:name".to_owned(), "arrow.parquet.variant".to_owned())];
        let field =
            Field::new("v", variants.data_type().clone(), false).with_metadata(HashMap::from(extension));
        let outer = StructArray::new(
            vec![field].into(),
            vec![Arc::new(variants)],
            Some(vec![true, false, true].into()),
        );
        RecordBatch::try_from_iter([("outer", Arc::new(outer) as ArrayRef)]).unwrap()
    }

    const SEVEN: &[u8] = &[3 << 2, 7];

    #[test]
    fn a_variant_is_a_json_value_that_a_terminal_does_not_act_on() {
        let short_text: &[u8] = &[3 << 2 | 1, 0x1b, 0xc2, 0x9b];
        let mut out = Vec::new();
        write_json_lines(&mut [Ok(batch([SEVEN, &[], short_text]))].into_iter(), &mut out).unwrap();
        let expected = [r#"{"outer":{"v":7}}"#, r#"{"outer":null}"#, r#"{"outer":{"v":"\u001b\u009b"}}"#];
        assert_eq!(Vec::from_iter(String::from_utf8(out).unwrap().lines()), expected);
    }

    #[test]
    fn a_bad_variant_is_an_error_with_its_place() {
        let batches = [Ok(batch([SEVEN; 3])), Ok(batch([SEVEN, SEVEN, &SEVEN[..1]]))];
        let failure =
            format!("{:?}", write_json_lines(&mut batches.into_iter(), &mut Vec::new()).unwrap_err());
        for words in ["outer.v", "bad variant", "row 5 of the result"] {
            assert!(failure.contains(words), "{failure}");
        }
    }
}
