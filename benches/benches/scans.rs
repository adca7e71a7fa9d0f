//! Criterion benchmarks of pagehop beside `parquet` at its best.
//!
//! `cargo bench -p pagehop-benches -- lineitem-none/q6/` runs one.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use pagehop::ParquetFile;
use pagehop_benches::data;
use pagehop_benches::peers::{Contender, Pagehop, ParquetRs};
use pagehop_benches::workloads::{self, Workload};

fn compare(criterion: &mut Criterion, file: &str, workload: &Workload) {
    // Only what criterion's filter chooses is prepared.
    let path = LazyCell::new(|| data::file(file).unwrap());
    let contenders = LazyCell::new(|| {
        let (ours, parquet) =
            (Pagehop::new(&path, workload, 1).unwrap(), ParquetRs::at_its_best(&path, workload).unwrap());
        assert_eq!(ours.checksum().unwrap(), parquet.checksum().unwrap());
        (ours, parquet)
    });
    let mut group = criterion.benchmark_group(format!("{file}/{}", workload.name));
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("pagehop", |bencher| {
        bencher.iter_custom(|runs| (0..runs).map(|_| contenders.0.time().unwrap()).sum())
    });
    group.bench_function("parquet", |bencher| {
        bencher.iter_custom(|runs| (0..runs).map(|_| contenders.1.time().unwrap()).sum())
    });
}

fn main() {
    let quick = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    let criterion = &mut quick.configure_from_args();
    let rows = ParquetFile::open(data::file("lineitem-none").unwrap()).unwrap().row_count();
    for file in ["lineitem-none", "lineitem-snappy", "lineitem-zstd"] {
        workloads::lineitem(rows).iter().for_each(|workload| compare(criterion, file, workload));
    }
    compare(criterion, "encodings-none", &Workload::new("nullable-byte-stream-split", "measure", &[]));
    criterion.final_summary();
}
