//! Scans of an S3 server behind a slow link.

mod proxy;

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use opendal_http_transport_reqwest::ReqwestTransport;
use pagehop::opendal::{HttpTransporter, Operator, services};
use pagehop::{ParquetFile, ScanOptions, Storage, StorageOptions};
use tokio::runtime::Runtime;

use self::proxy::Proxy;
use crate::memory::Job;
use crate::peers::{Contender, Pagehop, ParquetAsync, Reader};
use crate::race::{Runner, in_turns};
use crate::{data, report, workloads};

const BUCKET: &str = "lake";
/// Enough for the footer and all page indexes.
const LONG_TAIL: u64 = 512 << 10;
const FILE: &str = "lineitem-zstd";

/// pagehop on the same operator as its peer, with connections already open as theirs are.
struct Remote<'a> {
    storage: Storage,
    options: &'a ScanOptions,
}

impl Reader for Remote<'_> {
    fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        let mut batches = ParquetFile::open_in(&self.storage, FILE).wait()?.scan(self.options)?;
        Ok(batches.try_for_each(|batch| batch.map(&mut *consume))?)
    }
}

/// Times, bytes and round trips against `parquet`'s async reader, and then memory.
pub fn section(only: &str) -> Result<String> {
    let endpoint = std::env::var("AWS_ENDPOINT_URL").unwrap_or_default();
    let port = endpoint.strip_prefix("http://127.0.0.1:").context("this section runs under .ci/with-s3")?;
    let (runtime, proxy) = (Runtime::new()?, Proxy::start(([127, 0, 0, 1], port.parse()?).into())?);
    let (direct, slow, local) = (operator(&endpoint)?, operator(&proxy.endpoint)?, data::file(FILE)?);
    runtime.block_on(upload(&direct, FILE))?;

    let mut rows = Vec::new();
    let mut chosen = workloads::lineitem(ParquetFile::open(&local)?.row_count());
    chosen.retain(|workload| {
        ["point", "range", "take", "q6", "full"].contains(&&*workload.name) && workload.name.contains(only)
    });
    for workload in chosen {
        let on_disk = Pagehop::new(&local, &workload, 1)?;
        let ours = |storage: StorageOptions| Remote {
            storage: Storage::new(storage.store(slow.clone())),
            options: &on_disk.options,
        };
        let theirs = |tail_len| ParquetAsync::at_its_best(&runtime, &slow, FILE, &local, &workload, tail_len);
        let cold = StorageOptions::new().cache_size(0);
        let mut contenders: Vec<(_, Box<dyn Contender>)> = vec![
            ("parquet", Box::new(theirs(None)?)),
            ("parquet, 512 KiB tail", Box::new(theirs(Some(LONG_TAIL as usize))?)),
            ("pagehop", Box::new(ours(cold.clone()))),
            ("pagehop, 512 KiB tail", Box::new(ours(cold.clone().tail_size(LONG_TAIL)))),
        ];
        if workload.name == "point" {
            contenders.push(("pagehop, no gaps", Box::new(ours(cold.max_gap(0)))));
            contenders.push(("pagehop, warm cache", Box::new(ours(StorageOptions::new()))));
        }
        let expected = on_disk.checksum()?;
        for (name, contender) in &contenders {
            ensure!(contender.checksum()? == expected, "{name} gives other rows on {}", workload.name);
        }
        let runners: Vec<Runner> =
            contenders.iter().map(|(name, contender)| (*name, Box::new(|| contender.time()) as _)).collect();
        let times = in_turns(&runners, if expected.rows > 100_000 { 3 } else { 27 })?;
        for (name, contender) in &contenders {
            proxy.take_usage();
            let usage = contender.time().map(|_| proxy.take_usage())?;
            let (time, speed) =
                (report::millis(times[*name]), format!("{:.2}x", times["parquet"] / times[*name]));
            let counts = [
                format!("{:.2}", usage.bytes as f64 / 1e6),
                usage.requests.to_string(),
                usage.round_trips.to_string(),
            ];
            rows.push([&[workload.name.clone(), name.to_string(), time, speed], &counts[..]].concat());
        }
    }
    let scans = report::table(&["workload", "reader", "ms", "speed", "MB", "requests", "in a row"], 2, rows);
    Ok(if only.is_empty() { scans + "\n" + &memory(&runtime, &direct, &proxy)? } else { scans })
}

fn memory(runtime: &Runtime, direct: &Operator, proxy: &Proxy) -> Result<String> {
    let mut row = vec!["full on 2 threads within 64 MiB, peak resident MB".to_owned()];
    for name in [FILE, "lineitem10-rust"] {
        runtime.block_on(upload(direct, name))?;
        let job = Job {
            threads: 2,
            memory: Some(64 << 20),
            endpoint: Some(proxy.endpoint.clone()),
            ..Job::scan(format!("s3://{BUCKET}/{name}"))
        };
        row.push(job.peak_megabytes()?);
    }
    Ok(report::table(&["", "SF1", "SF10"], 1, [row]))
}

fn operator(endpoint: &str) -> Result<Operator> {
    #[allow(deprecated, reason = "the provider that pagehop is built with")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let operator =
        Operator::new(services::S3::default().bucket(BUCKET).endpoint(endpoint).disable_ec2_metadata())?;
    let context =
        operator.base_context().with_http_transport(HttpTransporter::new(ReqwestTransport::default()));
    Ok(operator.with_context(context))
}

async fn upload(operator: &Operator, name: &str) -> Result<()> {
    const PART_LEN: u64 = 256 << 20;
    let (file, mut writer) = (File::open(data::file(name)?)?, operator.writer(name).await?);
    while let mut part = Vec::new()
        && (&file).take(PART_LEN).read_to_end(&mut part)? > 0
    {
        writer.write(part).await?;
    }
    Ok(writer.close().await.map(drop)?)
}
