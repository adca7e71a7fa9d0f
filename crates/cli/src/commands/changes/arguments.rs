//! The flags of `changes`. The comments on them are the text of `--help`.

use std::time::Duration;

use clap::{Arg, ArgAction, ArgGroup, Args, ValueEnum};
use pagehop::{ChangeMode, Revision};

use crate::arguments::ScanArguments;
use crate::failure::{Failure, Result};
use crate::input::{parse_time, revision_at};

/// The flags of `scan` that are parsed only to be refused with a reason, by their names in clap.
const REFUSED: [&str; 9] = [
    "rows",
    "deletes",
    "row_numbers",
    "file_names",
    "snapshot",
    "tag",
    "as_of",
    "partition_types",
    "no_partitions",
];

// Each kind of end has a flag of its own, since a tag may look like a number or a date.
#[derive(Args)]
#[command(group = ArgGroup::new("start"), group = ArgGroup::new("end").conflicts_with("follow"))]
#[command(mut_args = describe_for_changes)]
pub(crate) struct ChangesArguments {
    /// Start after this snapshot; 0 is the empty table
    #[arg(long, value_name = "N", group = "start", value_parser = parse_snapshot_id)]
    pub(super) from: Option<i64>,
    /// Start after the snapshot with this tag
    #[arg(long, value_name = "NAME", group = "start")]
    from_tag: Option<String>,
    /// Start from the table as it was then: "2026-05-01 12:00:00" (UTC, unless an offset follows), or milliseconds since 1970
    #[arg(long, value_name = "TIME", group = "start", value_parser = parse_time)]
    from_time: Option<i64>,
    /// End with this snapshot [default: the latest]
    #[arg(long, value_name = "N", group = "end", value_parser = parse_snapshot_id)]
    to: Option<i64>,
    /// End with the snapshot with this tag
    #[arg(long, value_name = "NAME", group = "end")]
    to_tag: Option<String>,
    /// End with the table as it was then
    #[arg(long, value_name = "TIME", group = "end", value_parser = parse_time)]
    to_time: Option<i64>,
    /// Which changes to give
    #[arg(long, value_enum, default_value = "exact")]
    mode: Mode,
    /// Go on with each new snapshot; without a start, begin with all rows
    #[arg(long)]
    pub(super) follow: bool,
    /// How long --follow waits before it looks again for a new snapshot
    #[arg(long, value_name = "SECONDS", default_value = "1", requires = "follow", value_parser = parse_seconds)]
    pub(super) poll_interval: Duration,
    #[command(flatten)]
    pub(super) scan: ScanArguments,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// What turns the rows at the start into those at the end
    Exact,
    /// The records that each append has stored
    Delta,
    /// The records in each commit's changelog
    Changelog,
}

impl ChangesArguments {
    pub(super) fn start(&self) -> Option<Revision> {
        revision_at(self.from, self.from_tag.as_deref(), self.from_time)
    }

    pub(super) fn end(&self) -> Revision {
        revision_at(self.to, self.to_tag.as_deref(), self.to_time).unwrap_or_default()
    }

    pub(super) fn mode(&self) -> ChangeMode {
        match self.mode {
            Mode::Exact => ChangeMode::Exact,
            Mode::Delta => ChangeMode::Delta,
            Mode::Changelog => ChangeMode::Changelog,
        }
    }

    pub(super) fn refuse_flags_of_scan(&self) -> Result<()> {
        if let Some(flag) = self.scan.position_flag() {
            return Err(Failure::WrongCall(format!(
                "{flag} is not for changes, which have no place in a file"
            )));
        }
        if let Some(flag) = self.scan.input.point_flag() {
            return Err(Failure::WrongCall(format!(
                "{flag} is not for changes; give --from and --to, or their forms with -tag and -time"
            )));
        }
        Ok(())
    }
}

fn describe_for_changes(argument: Arg) -> Arg {
    match argument.get_id().as_str() {
        "paths" => argument.value_name("TABLE").action(ArgAction::Set).num_args(1).help(
            "A Paimon table's folder, as a path or URL; 'TABLE$audit_log' and 'TABLE$binlog' give those columns",
        ),
        name if REFUSED.contains(&name) => argument.hide(true),
        _ => argument,
    }
}

fn parse_snapshot_id(text: &str) -> Result<i64, &'static str> {
    text.parse().map_err(|_| "expected a snapshot's id; see --from-tag, --from-time, --to-tag and --to-time")
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected seconds above zero, such as 10 or 0.5")
}
