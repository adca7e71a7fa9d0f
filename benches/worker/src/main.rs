//! Reads a scan from its input, and then runs it once for each request, until the input ends.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use pagehop_bench_worker::{Checksum, Request, Scan};

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut lines = std::io::stdin().lines();
    let first_line = lines.next().ok_or("the first line must be a scan")??;
    let scan = serde_json::from_str::<Scan>(&first_line)?.prepare()?;
    for line in lines {
        match serde_json::from_str(&line?)? {
            Request::Seconds => {
                let started = Instant::now();
                scan.read(&mut |batch| drop(black_box(batch)))?;
                println!("{}", started.elapsed().as_secs_f64());
            }
            Request::Checksum => {
                let mut checksum = Checksum::default();
                scan.read(&mut |batch| checksum.add(&batch))?;
                println!("{}", serde_json::to_string(&checksum)?);
            }
        }
    }
    Ok(())
}
