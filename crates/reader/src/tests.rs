//! The reader's own contracts with its drivers, on files in memory.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, StructArray};
use pagehop_base::{ArrowTypes, Budget, Error, Fetched};
use pagehop_predicate::{Column, Predicate, col};
use pagehop_row_ranges::RowSelection;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

use crate::{Binding, Columns, Explainer, FileMetadata, Planner, Request, Scan, WindowReader};

/// A file, and what was asked of it.
struct File {
    bytes: Vec<u8>,
    requests: Vec<Range<u64>>,
    round_trips: usize,
}

impl File {
    fn write(batch: &RecordBatch, properties: WriterPropertiesBuilder) -> Self {
        let properties = properties.set_data_page_row_count_limit(100).set_write_batch_size(100).build();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
        writer.write(batch).unwrap();
        Self { bytes: writer.into_inner().unwrap(), requests: Vec::new(), round_trips: 0 }
    }

    fn drive<T>(&mut self, fetched: &mut Fetched, mut step: impl FnMut(&mut Fetched) -> Poll<T>) -> T {
        loop {
            if let Poll::Ready(outcome) = step(fetched) {
                return outcome;
            }
            self.round_trips += 1;
            for range in fetched.take_missing_as_noted() {
                fetched.supply(
                    range.start,
                    self.bytes[range.start as usize..range.end as usize].to_vec().into(),
                );
                self.requests.push(range);
            }
        }
    }

    fn open(&mut self) -> FileMetadata {
        let len = self.bytes.len() as u64;
        self.drive(&mut Fetched::default(), |fetched| FileMetadata::read(len, 0, fetched)).unwrap()
    }

    fn scan(&mut self, columns: &[Column], predicate: Predicate) -> Arc<Scan> {
        let file = self.open();
        let types = ArrowTypes::default();
        let mut resolve = |column: &Column| Ok::<_, Error>((column.clone(), file.domain(column, types)?));
        let filter = &predicate.bind(&mut resolve).unwrap();
        let request = Request { columns: Some(columns), filter, row_numbers: None, types, use_indexes: true };
        let binding = Arc::new(Binding::new(&file, request).unwrap());
        Arc::new(Scan::new(Arc::new(file), binding, RowSelection::default(), None, Budget::default()))
    }
}

fn ids(rows: i64) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(0..rows))
}

fn ids_and_names(rows: i64) -> RecordBatch {
    let names = StringArray::from_iter_values((0..rows).map(|row| format!("name {row:05}")));
    RecordBatch::try_from_iter([("id", ids(rows)), ("name", Arc::new(names))]).unwrap()
}

fn bytes_in(ranges: impl IntoIterator<Item = Range<u64>>) -> BTreeSet<u64> {
    ranges.into_iter().flatten().collect()
}

#[test]
fn a_window_asks_for_the_bytes_that_were_forecast_and_explained() {
    // The names, of 14 bytes each, outgrow their dictionary after three pages.
    let properties = WriterProperties::builder()
        .set_dictionary_page_size_limit(300 * 14)
        .set_column_dictionary_enabled("id".into(), false);
    let mut file = File::write(&ids_and_names(1000), properties);
    for (wanted, dictionaries) in [(250, 1), (950, 0)] {
        let scan = file.scan(&[col("name")], col("id").eq(wanted));
        let mut planner = Planner::new(scan.clone());
        let window = file.drive(&mut Fetched::default(), |fetched| planner.next_window(fetched));
        let window = window.unwrap().unwrap();
        let forecast = window.forecast(Columns::All);
        assert_eq!(forecast.pages.len(), 2);
        assert_eq!(forecast.dictionaries.len(), dictionaries);
        let forecast = bytes_in(forecast.pages.into_iter().chain(forecast.dictionaries));

        file.requests.clear();
        file.round_trips = 0;
        let mut reader = WindowReader::new(scan.clone());
        reader.start(window).unwrap();
        let batch = file.drive(&mut Fetched::default(), |fetched| reader.next_batch(u64::MAX, fetched));
        assert_eq!(batch.unwrap().unwrap().num_rows(), 1);
        assert_eq!(bytes_in(file.requests.clone()), forecast);
        assert_eq!(file.round_trips, 2, "one for the tested column, and one for the returned");

        let mut explainer = Explainer::new(scan);
        let group = file.drive(&mut Fetched::default(), |fetched| explainer.next_row_group(fetched));
        let planned: u64 = group.unwrap().unwrap().chunks.iter().map(|chunk| chunk.planned_bytes).sum();
        assert_eq!(planned, forecast.len() as u64);
    }
}

#[test]
fn looking_ahead_plans_all_row_groups_in_one_round_trip() {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(200));
    let mut file = File::write(&ids_and_names(1000), properties);
    let scan = file.scan(&[col("name")], col("id").is_in([50, 350, 950]));
    for (mut planner, round_trips) in
        [(Planner::new(scan.clone()), 3), (Planner::new(scan).looking_ahead(), 1)]
    {
        file.round_trips = 0;
        let mut fetched = Fetched::default();
        let mut windows = Vec::new();
        while let Some(window) = file.drive(&mut fetched, |fetched| planner.next_window(fetched)).unwrap() {
            windows.push((window.row_group(), window.rows.start.0..window.rows.end.0));
        }
        assert_eq!(windows, [(0, 0..100), (1, 100..200), (4, 100..200)]);
        assert_eq!(file.round_trips, round_trips);
    }
}

#[test]
fn files_that_differ_only_in_their_rows_share_a_schema() {
    let open = |rows, owner: &str| {
        let metadata = vec![KeyValue::new("owner".to_owned(), owner.to_owned())];
        File::write(&ids_and_names(rows), WriterProperties::builder().set_key_value_metadata(Some(metadata)))
            .open()
    };
    let small = open(3, "sales");
    let large = open(500, "sales");
    assert!(Arc::ptr_eq(&small.schema, &large.schema));
    assert_eq!([small.row_count(), large.row_count()], [3, 500]);
    assert_eq!(open(3, "stock").schema.arrow.metadata()["owner"], "stock");
}

#[test]
fn fields_of_a_wide_struct_are_found_by_name() {
    let names: Vec<_> = (0..2000).map(|field| format!("f{field}")).collect();
    let wide =
        StructArray::try_from(Vec::from_iter(names.iter().map(|name| (name.as_str(), ids(1))))).unwrap();
    let batch = RecordBatch::try_from_iter([("wide", Arc::new(wide) as ArrayRef)]).unwrap();
    let file = File::write(&batch, WriterProperties::builder().set_dictionary_enabled(false)).open();
    for (leaf, name) in names.iter().enumerate() {
        assert_eq!(file.schema.find_column(&col("wide").field(name)).unwrap().leaves, leaf..leaf + 1);
    }
    assert!(file.schema.find_column(&col("wide").field("f2000")).is_err());
}
