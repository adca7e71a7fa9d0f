//! Criterion benchmarks of pagehop beside `parquet` at its best.
//!
//! `cargo bench -p pagehop-benches -- lineitem-none/q6/` runs one.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use pagehop_benches::data;
use pagehop_benches::peers::{Contender, ParquetRs, pagehop_on};
use pagehop_benches::workloads::{self, Workload};

fn compare(criterion: &mut Criterion, file: &str, workload: &Workload) {
    // Only what criterion's filter chooses is prepared.
    let path = LazyCell::new(|| data::file(file).unwrap());
    let ours = LazyCell::new(|| pagehop_on(&path, workload, 1).unwrap());
    let parquet = LazyCell::new(|| {
        let parquet = ParquetRs::at_its_best(&path, workload).unwrap();
        assert_eq!(ours.checksum().unwrap(), parquet.checksum().unwrap());
        parquet
    });
    let mut group = criterion.benchmark_group(format!("{file}/{}", workload.name));
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("pagehop", |bencher| bencher.iter_custom(|runs| total_time(&*ours, runs)));
    group.bench_function("parquet", |bencher| bencher.iter_custom(|runs| total_time(&*parquet, runs)));
}

fn total_time(contender: &dyn Contender, runs: u64) -> Duration {
    (0..runs).map(|_| contender.time().unwrap()).sum()
}

fn main() {
    let quick = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    let criterion = &mut quick.configure_from_args();
    let workloads = workloads::lineitem_for(data::LINEITEM_FILES[0], &[]).unwrap();
    for file in data::LINEITEM_FILES {
        for workload in &workloads {
            compare(criterion, file, workload);
        }
    }
    compare(criterion, "encodings-none", &Workload::new("nullable-byte-stream-split", "measure", &[]));
    criterion.final_summary();
}
