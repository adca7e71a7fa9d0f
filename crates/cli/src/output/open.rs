//! An output that stays open, for a command that writes as long as it runs.

use std::io::Write;

use arrow_schema::SchemaRef;

use super::delimited::{Dialect, LineWriter};
use super::{BatchSource, Destination, Format, arrow, discard, lines};
use crate::failure::Result;

/// After each [`append`](Self::append), a reader has every row so far.
pub(crate) struct OpenOutput<'a> {
    schema: SchemaRef,
    writer: Writer<'a>,
}

enum Writer<'a> {
    Table(&'a mut dyn Write),
    Delimited(LineWriter, &'a mut dyn Write),
    Jsonl(&'a mut dyn Write),
    Arrow(Box<arrow::Stream<'a>>),
    Null,
}

impl<'a> OpenOutput<'a> {
    /// Writes and flushes any header. The format must not be one that [needs an end](Format::needs_end).
    pub(crate) fn start(
        format: Format,
        schema: &SchemaRef,
        destination: &'a mut Destination,
    ) -> Result<Self> {
        let is_terminal = destination.is_terminal;
        format.refuse_binary(is_terminal)?;
        let out: &mut dyn Write = &mut destination.writer;
        let delimited = |dialect, out: &'a mut dyn Write| -> Result<Writer<'a>> {
            Ok(Writer::Delimited(LineWriter::start(dialect, schema, out, is_terminal)?, out))
        };
        let writer = match format {
            Format::Table => Writer::Table(out),
            Format::Csv => delimited(Dialect::Csv, out)?,
            Format::Tsv => delimited(Dialect::Tsv, out)?,
            Format::Spreadsheet => delimited(Dialect::Spreadsheet, out)?,
            Format::Jsonl => Writer::Jsonl(out),
            Format::Arrow => Writer::Arrow(Box::new(arrow::Stream::try_new(out, schema)?)),
            Format::Null => Writer::Null,
            Format::Json | Format::Feather | Format::Parquet => unreachable!("the format needs an end"),
        };
        let mut output = Self { schema: schema.clone(), writer };
        output.flush()?;
        Ok(output)
    }

    /// Writes all `batches`, and flushes them.
    pub(crate) fn append(&mut self, batches: BatchSource) -> Result<()> {
        match &mut self.writer {
            // Later rows may need other widths, so each call draws a table of its own, if it has rows.
            Writer::Table(out) => {
                let mut batches = batches
                    .filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0))
                    .peekable();
                if batches.peek().is_some() {
                    lines::write_table(&self.schema, &mut batches, out)?;
                }
            }
            Writer::Delimited(writer, out) => writer.write_rows(&self.schema, batches, out)?,
            Writer::Jsonl(out) => lines::write_json_lines(batches, out)?,
            Writer::Arrow(stream) => arrow::append_to_stream(stream, batches)?,
            Writer::Null => discard(batches)?,
        }
        self.flush()
    }

    pub(crate) fn finish(self) -> Result<()> {
        if let Writer::Arrow(mut stream) = self.writer {
            stream.finish()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        match &mut self.writer {
            Writer::Table(out) | Writer::Delimited(_, out) | Writer::Jsonl(out) => out.flush()?,
            Writer::Arrow(stream) => stream.flush()?,
            Writer::Null => {}
        }
        Ok(())
    }
}
