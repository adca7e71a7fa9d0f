//! The benchmark suite. `docs/performance.md` gives its method.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use pagehop::ParquetFile;
use pagehop_benches::memory::{self, output, this_program};
use pagehop_benches::peers::python::Python;
use pagehop_benches::peers::{Contender, Pagehop};
use pagehop_benches::race::{Outcome, Runner, in_turns, race};
use pagehop_benches::workloads::{self, Workload};
use pagehop_benches::{data, report, store, tables};

/// Times pagehop against other readers.
#[derive(Parser)]
struct Arguments {
    /// The sections to run [default: all]
    sections: Vec<Section>,
    /// Put the results in docs/performance.md
    #[arg(long, conflicts_with = "only")]
    write: bool,
    /// Only the races whose "file workload" contains this
    #[arg(long, default_value = "")]
    only: String,
    /// Leave out DuckDB, Polars and pyarrow
    #[arg(long)]
    no_python: bool,
    /// For the suite itself: race on this file, and print JSON
    #[arg(long, hide = true)]
    child_race: Option<String>,
    /// For the suite itself: do this job, and print the peak memory
    #[arg(long, hide = true)]
    child_memory: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Section {
    Lineitem,
    Simd,
    Threads,
    Tables,
    Writers,
    Sweep,
    Shapes,
    Scale,
    /// Needs an S3 server: run the suite under .ci/with-s3
    Store,
    Paimon,
    Merge,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(job) = &arguments.child_memory {
        return memory::run_job(job);
    }
    let suite = Suite { python: (!arguments.no_python).then(Python::start).flatten(), only: &arguments.only };
    if let Some(file) = &arguments.child_race {
        println!("{}", serde_json::to_string(&suite.lineitem(&[file], &[], false)?)?);
        return Ok(());
    }
    for &section in
        if arguments.sections.is_empty() { Section::value_variants() } else { &arguments.sections }
    {
        let (name, text) = (format!("{section:?}").to_lowercase(), suite.run(section, arguments.write)?);
        println!("## {name}\n\n{text}");
        if arguments.write {
            report::write_section(&name, &text)?;
        }
    }
    Ok(())
}

struct Suite<'a> {
    python: Option<Python>,
    only: &'a str,
}

impl Suite<'_> {
    fn run(&self, section: Section, writes_chart: bool) -> Result<String> {
        let with_codecs = |races: Vec<(&str, Workload)>, codecs: &[&str]| {
            let named = codecs.iter().flat_map(|codec| {
                races.iter().map(move |(table, workload)| (format!("{table}-{codec}"), workload.clone()))
            });
            self.races(named, false).map(|outcomes| report::times(&outcomes))
        };
        match section {
            Section::Lineitem => {
                let outcomes =
                    self.lineitem(&["lineitem-none", "lineitem-snappy", "lineitem-zstd"], &[], true)?;
                if writes_chart {
                    report::write_chart(&outcomes)?;
                }
                Ok(report::summary("file", report::by_file(&outcomes)) + "\n" + &report::times(&outcomes))
            }
            Section::Writers => {
                let files = ["lineitem-tpchgen", "lineitem-duckdb", "lineitem-java"];
                let made: Vec<_> = files
                    .into_iter()
                    .filter(|file| data::file(file).inspect_err(|error| eprintln!("{error:#}")).is_ok())
                    .collect();
                Ok(report::times(&self.lineitem(
                    &made,
                    &["point", "take", "q6", "q14", "dv30", "full"],
                    false,
                )?))
            }
            Section::Tables => with_codecs(workloads::other_tables(), &["zstd"]),
            Section::Sweep => with_codecs(
                workloads::sweep().into_iter().map(|workload| ("lineitem", workload)).collect(),
                &["zstd"],
            ),
            Section::Shapes => with_codecs(workloads::shapes(), &["zstd"]),
            Section::Simd => self.simd(),
            Section::Threads => threads(),
            Section::Scale => scale(),
            Section::Store => store::section(self.only),
            Section::Paimon => tables::scans(),
            Section::Merge => tables::merges(self.only),
        }
    }

    fn races(
        &self,
        races: impl Iterator<Item = (String, Workload)>,
        with_floor: bool,
    ) -> Result<Vec<Outcome>> {
        let chosen = races.filter(|(file, workload)| format!("{file} {}", workload.name).contains(self.only));
        chosen.map(|(file, workload)| race(&file, &workload, self.python.as_ref(), with_floor)).collect()
    }

    fn lineitem(&self, files: &[&str], names: &[&str], with_floor: bool) -> Result<Vec<Outcome>> {
        let Some(first) = files.first() else { return Ok(Vec::new()) };
        let workloads = &lineitem_workloads(first, names)?;
        self.races(
            files
                .iter()
                .flat_map(|file| workloads.iter().map(|workload| (file.to_string(), workload.clone()))),
            with_floor,
        )
    }

    /// The level is chosen once in a process, so each gets its own.
    fn simd(&self) -> Result<String> {
        let at_level = |level| {
            let mut suite = this_program()?;
            suite.env("PAGEHOP_SIMD", level).args([
                "--child-race=lineitem-none",
                "--no-python",
                "--only",
                self.only,
            ]);
            anyhow::Ok(serde_json::from_str::<Vec<Outcome>>(&output(&mut suite)?)?)
        };
        Ok(report::summary(
            "level",
            [("avx2", &at_level("avx2")?[..]), ("portable", &at_level("portable")?[..])],
        ))
    }
}

/// Those with these names, or all.
fn lineitem_workloads(file: &str, names: &[&str]) -> Result<Vec<Workload>> {
    let mut workloads = workloads::lineitem(ParquetFile::open(data::file(file)?)?.row_count());
    workloads.retain(|workload| names.is_empty() || names.contains(&workload.name.as_str()));
    Ok(workloads)
}

/// Times two scans in turns, and gives both times and the first divided by the second.
fn pair(a: &Pagehop, b: &Pagehop, rounds: usize) -> Result<[String; 3]> {
    let runners: [Runner; 2] = [("a", Box::new(|| a.time())), ("b", Box::new(|| b.time()))];
    let times = in_turns(&runners, rounds)?;
    Ok([
        report::millis(times["a"]),
        report::millis(times["b"]),
        format!("**{:.2}x**", times["a"] / times["b"]),
    ])
}

fn threads() -> Result<String> {
    let mut rows = Vec::new();
    for file in ["lineitem-none", "lineitem-zstd", "lineitem-onegroup"] {
        for workload in lineitem_workloads(file, &["q6", "full"])? {
            let path = data::file(file)?;
            let (one, two) = (Pagehop::new(&path, &workload, 1)?, Pagehop::new(&path, &workload, 2)?);
            ensure!(one.checksum()? == two.checksum()?, "two threads give other rows than one");
            rows.push([&[file.to_owned(), workload.name.clone()], &pair(&one, &two, 21)?[..]].concat());
        }
    }
    Ok(report::table(&["file", "workload", "1 thread", "2 threads", "gain"], 2, rows))
}

fn scale() -> Result<String> {
    let files = ["lineitem10-rust", "lineitem-rust"];
    let (large, small) = (data::file(files[0])?, data::file(files[1])?);
    let times = lineitem_workloads(files[1], &["q6", "full"])?.into_iter().map(|workload| {
        let times = pair(&Pagehop::new(&large, &workload, 1)?, &Pagehop::new(&small, &workload, 1)?, 5)?;
        Ok([&[format!("{}, ms", workload.name)], &times[..]].concat())
    });
    let peak = |path: &Path| memory::Job { threads: 2, ..memory::Job::scan(path) }.peak_megabytes();
    let memory =
        vec!["full on 2 threads, peak resident MB".to_owned(), peak(&large)?, peak(&small)?, String::new()];
    Ok(report::table(
        &["", "SF10", "SF1", "ratio"],
        1,
        times.chain([Ok(memory)]).collect::<Result<Vec<_>>>()?,
    ))
}
