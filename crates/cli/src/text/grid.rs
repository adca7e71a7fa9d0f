//! Lines up rows of text in columns.

use unicode_width::UnicodeWidthStr;

/// Columns wider than this do not push the others aside; their long cells stick out instead.
const MAX_PADDED_WIDTH: usize = 64;

/// Column widths and alignment for rows of printable cells.
pub(crate) struct Grid {
    columns: Vec<GridColumn>,
}

struct GridColumn {
    width: usize,
    is_right_aligned: bool,
}

impl Grid {
    /// A grid that is wide enough for `rows`, which all have the same number of cells.
    pub(crate) fn fitting(rows: &[Vec<String>], is_right_aligned: impl Fn(usize) -> bool) -> Self {
        let column_count = rows.first().map_or(0, Vec::len);
        let mut columns = Vec::new();
        for index in 0..column_count {
            let widest = rows.iter().map(|row| row[index].width()).max().unwrap_or(0);
            let width = widest.min(MAX_PADDED_WIDTH);
            columns.push(GridColumn { width, is_right_aligned: is_right_aligned(index) });
        }
        Self { columns }
    }

    /// One row, padded. The last cell gets no spaces after it.
    pub(crate) fn line(&self, cells: &[String], separator: &str) -> String {
        debug_assert_eq!(cells.len(), self.columns.len());
        let mut line = String::new();
        for (index, (cell, column)) in cells.iter().zip(&self.columns).enumerate() {
            let padding = " ".repeat(column.width.saturating_sub(cell.width()));
            let is_last = index + 1 == cells.len();
            if column.is_right_aligned {
                line += &padding;
            }
            line += cell;
            if !is_last {
                if !column.is_right_aligned {
                    line += &padding;
                }
                line += separator;
            }
        }
        line
    }

    /// The line between a header and its rows.
    pub(crate) fn rule(&self) -> String {
        let dashes: Vec<String> = self.columns.iter().map(|column| "─".repeat(column.width)).collect();
        dashes.join("─┼─")
    }
}
