//! `changes` between two snapshots, and the system tables.

use std::fs;
use std::path::Path;

use crate::folder::{Folder, assert_mentions, integers};

/// A folder with a copy of a sample table in `t`.
pub(crate) fn with_sample(name: &str) -> Folder {
    let folder = Folder::empty();
    copy_sample(name, &folder.path("t"));
    folder
}

fn copy_sample(name: &str, to: &Path) {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../format-tests/tables");
    copy_folder(&samples.join(name).join("table"), to);
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &copy);
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

pub(crate) fn sorted<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut lines: Vec<_> = lines.into_iter().map(String::from).collect();
    lines.sort();
    lines
}

/// The sorted rows that a command writes as TSV, without the header.
pub(crate) fn rows(folder: &Folder, line: &str) -> Vec<String> {
    sorted(folder.ok(&format!("{line} --format tsv")).lines().skip(1))
}

/// Those of the `changes` that have one of the `kinds`, without it.
fn of_kinds<'a>(changes: &'a [String], kinds: [&'a str; 2]) -> impl Iterator<Item = &'a str> {
    let split = changes.iter().map(|change| change.split_once('\t').unwrap());
    split.filter(move |(kind, _)| kinds.contains(kind)).map(|(_, row)| row)
}

#[test]
fn exact_changes_turn_one_scan_into_the_other() {
    let folder = with_sample("accounts");
    for flags in ["", " --columns balance,account_id", " --where balance>300 --threads 1"] {
        let changes = rows(&folder, &format!("changes t --from 1 --to 4{flags}"));
        let before = rows(&folder, &format!("scan t --snapshot 1{flags}"));
        let after = rows(&folder, &format!("scan t --snapshot 4{flags}"));
        assert_ne!(before, after);
        assert_eq!(
            sorted(before.iter().map(String::as_str).chain(of_kinds(&changes, ["+I", "+U"]))),
            sorted(after.iter().map(String::as_str).chain(of_kinds(&changes, ["-D", "-U"]))),
            "{flags}"
        );
    }
    assert_eq!(rows(&folder, "changes t --from 0").len(), rows(&folder, "scan t").len());
    // Snapshot 3 is a compaction.
    assert_eq!(folder.ok("changes t --from 2 --to 3 --format csv"), "_row_kind,account_id,owner,balance\n");
}

#[test]
fn a_mode_chooses_stored_records() {
    let folder = with_sample("accounts");
    let has_old_rows = |line| rows(&folder, line).iter().any(|row| row.starts_with("-U"));
    assert!(has_old_rows("changes t --from 3 --to 4"));
    assert!(!has_old_rows("changes t --from 3 --to 4 --mode delta"));
    folder.fails("changes t --from 1 --mode changelog", 0, "the table has no `changelog-producer`");
}

#[test]
fn the_flag_says_whether_an_end_is_a_snapshot_a_tag_or_a_time() {
    let folder = with_sample("events");
    // This tag is of snapshot 1.
    folder.write("t/tag/tag-2", folder.read("t/tag/tag-launch"));
    let second = rows(&folder, "changes t --from 1 --to 2");
    assert!(!second.is_empty());
    for start in
        ["--from 1", "--from-tag 2", "--from-time 1798185417500", "--from-time 2026-12-25T07:56:57.5"]
    {
        assert_eq!(rows(&folder, &format!("changes t {start}")), second, "{start}");
    }
    let first = rows(&folder, "changes t --from 0 --to 1");
    for end in ["--to-tag 2", "--to-time 1798185417500"] {
        assert_eq!(rows(&folder, &format!("changes t --from 0 {end}")), first, "{end}");
    }
}

#[test]
fn a_branch_has_its_own_changes() {
    let folder = with_sample("accounts");
    for file in ["schema/schema-0", "snapshot/snapshot-1", "snapshot/snapshot-2"] {
        folder.write(&format!("t/branch/branch-b/{file}"), folder.read(&format!("t/{file}")));
    }
    assert_eq!(rows(&folder, "changes t --from 1 --branch b"), rows(&folder, "changes t --from 1 --to 2"));
    assert_eq!(rows(&folder, "scan t$binlog --branch b"), rows(&folder, "scan t$binlog --snapshot 2"));
}

#[test]
fn changes_are_saved_with_their_metrics() {
    let folder = with_sample("accounts");
    folder.ok("changes t --from 1 --limit 7 --output out.parquet --stats stats.json");
    assert_eq!(folder.ok("count out.parquet"), "7\n");
    assert_eq!(folder.read_json("stats.json")["rows"], 7);
}

#[test]
fn wrong_calls_are_named() {
    let folder = with_sample("accounts");
    for flag in [
        "--rows 1..2",
        "--deletes d",
        "--row-numbers n",
        "--file-names f",
        "--snapshot 1",
        "--tag x",
        "--as-of 5",
        "--no-partitions",
        "--partition-type a=string",
    ] {
        let name = flag.split(' ').next().unwrap();
        folder.fails(&format!("changes t --from 1 {flag}"), 2, &format!("{name} is "));
    }
    folder.fails("changes t", 2, "give --from");
    folder.fails("changes t --from 9", 2, "not yet committed");
    folder.fails("changes t --from 1 --output t/out.csv", 2, "cannot be its output");
    folder.fails("changes t/schema --from 1", 1, "not a Paimon table");
    for (flags, cause) in [
        ("--from launch", "--from-tag"),
        ("--from 1 --from-tag x", "cannot be used with"),
        ("--from 1 t", "unexpected argument"),
        ("--follow --limit 0 --to-tag x", "cannot be used with"),
        ("--from 1 --poll-interval 2", "--follow"),
        ("--follow --limit 0 --poll-interval 0", "above zero"),
    ] {
        let output = folder.run(&format!("changes t {flags}"));
        assert_eq!(output.status.code(), Some(2), "{flags}");
        assert_mentions(&String::from_utf8_lossy(&output.stderr), cause);
    }

    fs::remove_file(folder.path("t/snapshot/snapshot-1")).unwrap();
    folder.fails("changes t --from 1", 1, "snapshot 1 has expired; the earliest is 2");
}

#[test]
fn a_suffix_gives_the_audit_log_or_the_binlog() {
    let folder = with_sample("accounts");
    let records = rows(&folder, "scan t$audit_log");
    assert_eq!(of_kinds(&records, ["-D", "-U"]).count(), 20);
    assert_eq!(sorted(of_kinds(&records, ["+I", "+U"])), rows(&folder, "scan t"));
    assert_eq!(folder.ok("count t$audit_log"), format!("{}\n", records.len()));
    let first = "--where account_id=1 --columns account_id --format jsonl";
    assert_eq!(
        folder.ok(&format!("scan t$binlog --snapshot 1 {first}")),
        "{\"rowkind\":\"+I\",\"account_id\":[1]}\n"
    );

    let changes = rows(&folder, "changes t --from 1");
    assert_eq!(rows(&folder, "changes t$audit_log --from 1"), changes);
    let old_rows = changes.iter().filter(|row| row.starts_with("-U")).count();
    assert_eq!(rows(&folder, "changes t$binlog --from 1").len(), changes.len() - old_rows);

    folder.fails("scan t$audit_log --output t/out.csv", 2, "cannot be its output");
    folder.fails("scan t$nonsense", 2, "there is no system table $nonsense; there are $snapshots, ");
    for command in ["explain", "inspect", "verify"] {
        folder.fails(&format!("{command} t$binlog"), 2, "takes the table itself");
    }
}

#[test]
fn a_file_or_folder_with_such_a_suffix_is_read_as_itself() {
    let folder = with_sample("accounts");
    folder.write_parquet("t$audit_log", [("id", integers(0..3))]);
    copy_sample("totals", &folder.path("t$binlog"));
    let url = format!("file://{}", folder.path("t").display());
    for table in ["t", &url] {
        assert_eq!(folder.ok(&format!("count {table}$audit_log")), "3\n");
        let changes = folder.ok(&format!("changes {table}$binlog --from 1 --format csv"));
        assert!(changes.starts_with("_row_kind,shop_id"), "{changes}");
    }
}

/// Serves the folder as the S3 bucket `lake`.
#[cfg(feature = "s3")]
fn serve_bucket(folder: &Folder) -> crate::server::Server {
    use crate::server::{Response, Server};

    let root = folder.path("");
    Server::start(move |request| {
        let target = percent_encoding::percent_decode_str(&request.target).decode_utf8_lossy();
        let Some((_, query)) = target.split_once('?') else {
            return match fs::read(root.join(target.trim_start_matches("/lake/"))) {
                Ok(file) => Response::of_file(request, &file).with("ETag", "\"1\""),
                Err(_) => Response::new(404, ""),
            };
        };
        let prefix = query.split('&').find_map(|pair| pair.strip_prefix("prefix=")).unwrap_or_default();
        let mut listing = "<ListBucketResult><IsTruncated>false</IsTruncated>".to_owned();
        for entry in fs::read_dir(root.join(prefix)).into_iter().flatten().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            let size = entry.metadata().unwrap().len();
            listing += &format!("<Contents><Key>{prefix}{name}</Key><Size>{size}</Size>");
            listing += "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>";
        }
        Response::new(200, listing + "</ListBucketResult>")
    })
}

#[cfg(feature = "s3")]
#[test]
fn a_suffix_means_the_same_in_an_object_store() {
    let folder = with_sample("accounts");
    copy_sample("totals", &folder.path("t$binlog"));
    let server = serve_bucket(&folder);
    let store = format!("--store endpoint={} --store region=here", server.url);
    let keys = "--store s3.access-key=dummy --store s3.secret-key=dummy";
    for line in ["scan t$audit_log --snapshot 2", "changes t$audit_log --from 1", "scan t$binlog"] {
        let remote = format!("{} {store} {keys}", line.replace(" t$", " s3://lake/t$"));
        assert_eq!(rows(&folder, &remote), rows(&folder, line), "{line}");
    }
}
