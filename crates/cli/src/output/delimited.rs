//! CSV, TSV, and CSV for spreadsheets. A null is written as nothing, and so differs from `""`.

use std::io::Write;

use arrow_schema::Schema;

use super::BatchSource;
use super::cells::{CellWriter, for_each_row};
use super::spreadsheet::{TEXT_MARK, is_formula, needs_mark};
use crate::failure::{Result, warn};
use crate::text::printable;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// Everything but numbers and booleans is quoted.
    Csv,
    /// Quotes only where it must, since `cut` and `awk` know none.
    Tsv,
    /// Like CSV, with a mark before any text that a spreadsheet would take for something else.
    Spreadsheet,
}

pub(super) fn write(
    dialect: Dialect,
    schema: &Schema,
    batches: BatchSource,
    out: &mut dyn Write,
    is_terminal: bool,
) -> Result<()> {
    LineWriter::start(dialect, schema, out, is_terminal)?.write_rows(schema, batches, out)
}

pub(super) struct LineWriter {
    dialect: Dialect,
    is_terminal: bool,
    has_warned: bool,
    line: String,
}

impl LineWriter {
    /// Writes the header.
    pub(super) fn start(
        dialect: Dialect,
        schema: &Schema,
        out: &mut dyn Write,
        is_terminal: bool,
    ) -> Result<Self> {
        if dialect == Dialect::Spreadsheet && !is_terminal {
            // Without a byte order mark, Excel reads the file in the system's legacy encoding.
            write!(out, "\u{FEFF}")?;
        }
        let mut writer = Self { dialect, is_terminal, has_warned: false, line: String::new() };
        for (index, field) in schema.fields().iter().enumerate() {
            writer.separate(index);
            writer.append_name(field.name());
        }
        writer.end_line(out)?;
        Ok(writer)
    }

    pub(super) fn write_rows(
        &mut self,
        schema: &Schema,
        batches: BatchSource,
        out: &mut dyn Write,
    ) -> Result<()> {
        let mut text = String::new();
        for_each_row(batches, |rows, row| {
            for (index, column) in rows.columns().iter().enumerate() {
                self.separate(index);
                if !column.is_null(row) {
                    text.clear();
                    column.write_text(row, &mut text)?;
                    self.append_value(&text, column, schema.field(index).name());
                }
            }
            self.end_line(out)
        })
    }

    fn separate(&mut self, column: usize) {
        if column > 0 {
            self.line.push(if self.dialect == Dialect::Tsv { '\t' } else { ',' });
        }
    }

    fn append_name(&mut self, name: &str) {
        let is_word = !name.is_empty() && name.chars().all(|next| next.is_alphanumeric() || next == '_');
        if is_word && !self.marks(name) {
            self.line.push_str(name);
        } else {
            self.append_text(name, name);
        }
    }

    fn append_value(&mut self, text: &str, column: &CellWriter, name: &str) {
        if column.is_text() {
            self.append_text(text, name);
            return;
        }
        // Numbers and dates are to be taken for what they are, but `-inf` or a negative interval would be run.
        let is_number = column.is_unquoted() && text != "-inf";
        let is_marked = self.dialect == Dialect::Spreadsheet && !is_number && is_formula(text);
        if column.is_unquoted() && !is_marked {
            self.line.push_str(text);
        } else {
            self.append_field(text, is_marked);
        }
    }

    fn append_text(&mut self, text: &str, column: &str) {
        if self.dialect != Dialect::Spreadsheet
            && !self.has_warned
            && is_formula(text)
            && !is_row_kind(text, column)
        {
            self.has_warned = true;
            warn(&format!(
                "column {column:?} has text that a spreadsheet would run as a formula; \
                 --format spreadsheet keeps it text"
            ));
        }
        self.append_field(text, self.marks(text));
    }

    fn marks(&self, text: &str) -> bool {
        self.dialect == Dialect::Spreadsheet && needs_mark(text)
    }

    fn append_field(&mut self, text: &str, is_marked: bool) {
        let text = if self.is_terminal { printable(text) } else { text.into() };
        if self.dialect == Dialect::Tsv && !text.is_empty() && !text.contains(['\t', '\n', '\r', '"']) {
            self.line.push_str(&text);
            return;
        }
        self.line.push('"');
        if is_marked {
            self.line.push(TEXT_MARK);
        }
        self.line.push_str(&text.replace('"', "\"\""));
        self.line.push('"');
    }

    fn end_line(&mut self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{}", self.line)?;
        self.line.clear();
        Ok(())
    }
}

/// Row kinds begin with a sign, as formulas do. Only one warning is given, and they would always use it up.
fn is_row_kind(text: &str, column: &str) -> bool {
    matches!(column, "_row_kind" | "rowkind") && matches!(text, "+I" | "-U" | "+U" | "-D")
}
