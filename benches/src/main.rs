//! The benchmark suite. `docs/performance.md` gives its method.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{Parser, ValueEnum};
use pagehop_benches::peers::python::Python;
use pagehop_benches::peers::worker;
use pagehop_benches::sections::against::Comparison;
use pagehop_benches::sections::files::{self, FileRaces};
use pagehop_benches::sections::{changes, compaction, datasets, lookups, notebook, paimon, store};
use pagehop_benches::{data, machine, memory};

/// What engines use, for pagehop and `parquet` alike.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Times pagehop against other readers, or against another revision of itself.
#[derive(Parser)]
struct Arguments {
    /// The sections to run [default: all]
    sections: Vec<Section>,
    /// Put the results in docs/performance.md, docs/benchmarks.md and README.md
    #[arg(long, conflicts_with_all = ["only", "against", "no_python"])]
    write: bool,
    /// Make the data of all sections, and time nothing
    #[arg(long, conflicts_with_all = ["sections", "write", "only", "against"])]
    data_only: bool,
    /// Only the races whose "file workload" contains this
    #[arg(long, default_value = "")]
    only: String,
    /// Leave out DuckDB, Polars and pyarrow
    #[arg(long)]
    no_python: bool,
    /// Compare with a git revision, or with a ready bench-worker at this path, and not with other readers.
    /// For the sections lineitem, merge and store
    #[arg(long, value_name = "REVISION|PATH")]
    against: Option<String>,
    /// A ready bench-worker for --against, plain and datasets [default: one is built from this checkout]
    #[arg(long, value_name = "PATH")]
    worker: Option<PathBuf>,
    /// How long --against times each workload
    #[arg(long, default_value_t = 6, requires = "against")]
    seconds: u64,
    /// For the suite itself: race on this file, and print JSON
    #[arg(long, hide = true)]
    child_race: Option<String>,
    /// For the suite itself: do this job, and print the peak memory
    #[arg(long, hide = true)]
    child_memory: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Section {
    Lineitem,
    Plain,
    Cached,
    Memory,
    Simd,
    Threads,
    Tables,
    Writers,
    Sweep,
    Shapes,
    Text,
    Engine,
    Scale,
    /// Needs an S3 server: run the suite under .ci/with-s3
    Store,
    Paimon,
    Merge,
    Formats,
    Compaction,
    Changes,
    Lookups,
    Datasets,
    /// Needs pagehop's wheel in python3, and pypaimon in the Python that PAGEHOP_BENCH_PYPAIMON names
    Notebook,
}

impl Section {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Arguments {
    fn sections_or<'a>(&'a self, default: &'a [Section]) -> &'a [Section] {
        if self.sections.is_empty() { default } else { &self.sections }
    }

    fn our_worker(&self) -> Result<PathBuf> {
        match &self.worker {
            Some(path) => Ok(path.clone()),
            None => worker::build(None),
        }
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(job) = &arguments.child_memory {
        return memory::run_job(job);
    }
    if let Some(file) = &arguments.child_race {
        let races = FileRaces { python: None, only: &arguments.only };
        println!("{}", serde_json::to_string(&races.on_lineitem(&[file], &[], false)?)?);
        return Ok(());
    }
    if arguments.data_only {
        return data::make_all();
    }
    match &arguments.against {
        Some(revision) => against_revision(&arguments, revision),
        None => against_peers(&arguments),
    }
}

fn against_peers(arguments: &Arguments) -> Result<()> {
    let sections = arguments.sections_or(Section::value_variants());
    // These sections time other processes, so for them it does not matter how the suite was built.
    let times_in_this_process =
        sections.iter().any(|section| !matches!(section, Section::Datasets | Section::Notebook));
    ensure!(
        cfg!(bench_profile) || !times_in_this_process,
        "build the suite with `--profile bench`: other profiles leave parts of its peers unoptimised"
    );

    if arguments.write {
        machine::write()?;
    }
    let python = if arguments.no_python { None } else { Python::start_for_files()? };
    let only = arguments.only.as_str();
    let races = FileRaces { python, only };
    for section in sections {
        let report = match section {
            Section::Lineitem => races.lineitem(arguments.write)?,
            Section::Plain => races.plain_build(&arguments.our_worker()?)?,
            Section::Cached => races.cached()?,
            Section::Memory => races.from_memory()?,
            Section::Simd => races.simd()?,
            Section::Threads => files::threads()?,
            Section::Tables => races.other_tables()?,
            Section::Writers => races.writers()?,
            Section::Sweep => races.sweep()?,
            Section::Shapes => races.shapes()?,
            Section::Text => races.text()?,
            Section::Engine => races.engine()?,
            Section::Scale => files::scale()?,
            Section::Store => store::scans(only)?,
            Section::Paimon => paimon::scans()?,
            Section::Merge => paimon::merges(only)?,
            Section::Formats => paimon::formats(only)?,
            Section::Compaction => compaction::races(only)?,
            Section::Changes => changes::exact()?,
            Section::Lookups => lookups::hot_keys()?,
            Section::Datasets => datasets::scans(&arguments.our_worker()?, only)?,
            Section::Notebook => notebook::queries(only)?,
        };
        println!("## {}\n\n{report}", section.name());
        if arguments.write {
            report.write(&section.name())?;
        }
    }
    Ok(())
}

fn against_revision(arguments: &Arguments, revision: &str) -> Result<()> {
    const COMPARABLE: [Section; 3] = [Section::Lineitem, Section::Merge, Section::Store];
    let sections = arguments.sections_or(&COMPARABLE);
    if let Some(section) = sections.iter().find(|section| !COMPARABLE.contains(section)) {
        bail!("--against compares lineitem, merge and store, not {}", section.name());
    }

    let path = PathBuf::from(revision);
    let comparison = Comparison {
        theirs: if path.is_file() { path } else { worker::build(Some(revision))? },
        ours: arguments.our_worker()?,
        only: &arguments.only,
        seconds: arguments.seconds,
    };
    for section in sections {
        let text = match section {
            Section::Lineitem => comparison.lineitem()?,
            Section::Merge => comparison.merge()?,
            Section::Store => comparison.store()?,
            _ => unreachable!("the others were refused above"),
        };
        println!("## {} against {revision}\n\n{text}", section.name());
    }
    Ok(())
}
