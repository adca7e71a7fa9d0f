//! A temporary folder in which the command runs.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, Float64Array, Int64Array, ListArray, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use serde_json::Value;
use tempfile::TempDir;

/// Text that breaks CSV and JSON, and takes over a terminal, unless it is escaped.
pub(crate) const AWKWARD_TEXT: &str = "a,\"b\"\n\u{1b}[2J\u{9b}\u{202e}é";

pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder with `ids.parquet`, of 100 pages of 1,000 rows, and `odd.parquet`, of awkward values.
    pub(crate) fn with_files() -> Self {
        let folder = Self::empty();
        folder.write_parquet("ids.parquet", [("id", integers(0..100_000))]);

        let texts = StringArray::from(vec![Some(AWKWARD_TEXT), Some(""), None]);
        let floats = Float64Array::from(vec![1.5, f64::NAN, f64::NEG_INFINITY]);
        let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([
            Some(vec![Some(1), None]),
            Some(vec![]),
            None,
        ]);
        let times = TimestampMicrosecondArray::from(vec![Some(0), Some(i64::MAX), None]).with_timezone("UTC");
        folder.write_parquet(
            "odd.parquet",
            [
                ("te,xt\u{7}", Arc::new(texts)),
                ("float", Arc::new(floats)),
                ("list", Arc::new(lists)),
                ("time", Arc::new(times)),
            ],
        );
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes plain pages of 1,000 rows.
    pub(crate) fn write_parquet<const N: usize>(&self, name: &str, columns: [(&str, ArrayRef); N]) {
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let properties = WriterProperties::builder()
            .set_write_batch_size(1000)
            .set_data_page_row_count_limit(1000)
            .set_dictionary_enabled(false)
            .build();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        self.write(name, writer.into_inner().unwrap());
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn read_json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    /// The command with the arguments in `line`, which spaces separate.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pagehop"));
        command.current_dir(&self.0).args(line.split(' '));
        command
    }

    pub(crate) fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// The output of a command that succeeds with nothing on standard error.
    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        let output = self.run(line);
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line}");
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Checks that a command fails with `status` and one line that mentions `cause`. Returns that line.
    #[track_caller]
    pub(crate) fn fails(&self, line: &str, status: i32, cause: &str) -> String {
        let output = self.run(line);
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}: {message}");
        assert_mentions(&message, cause);
        assert_eq!(message.lines().count(), 1, "{message}");
        message
    }
}

pub(crate) fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}
