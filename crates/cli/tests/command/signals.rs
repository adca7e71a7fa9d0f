//! Signals that end the command while it has a draft.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::Duration;

use crate::folder::Folder;

/// Starts a command that makes its draft in `out`, and then waits for good for a reader of its `--stats`.
fn start_stalled(folder: &Folder, command: &str, signal_handling: &[&str]) -> Child {
    let mut child = Command::new("env")
        .current_dir(folder.path(""))
        .args(signal_handling)
        .args([env!("CARGO_BIN_EXE_pagehop"), command, "ids.parquet", "--output", "out/rows.csv"])
        .args(["--stats", "pipe"])
        .spawn()
        .unwrap();
    while files_in_out(folder) == 1 {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(5));
    }
    child
}

fn with_pipe() -> Folder {
    let folder = Folder::with_files();
    folder.write("out/rows.csv", "precious");
    assert!(Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    folder
}

fn files_in_out(folder: &Folder) -> usize {
    fs::read_dir(folder.path("out")).unwrap().count()
}

pub(crate) fn send(signal: i32, child: &Child) {
    let script = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

#[test]
fn a_signal_removes_the_draft_and_still_ends_the_command() {
    let folder = with_pipe();
    for (command, signal) in [("scan", 2), ("scan", 15), ("scan", 1), ("count", 2), ("explain", 2)] {
        let mut child = start_stalled(&folder, command, &["--default-signal"]);
        send(signal, &child);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(files_in_out(&folder), 1, "{command} left its draft after signal {signal}");
        assert_eq!(folder.read("out/rows.csv"), b"precious");
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let folder = with_pipe();
    let mut child = start_stalled(&folder, "scan", &["--default-signal=TERM", "--ignore-signal=HUP,INT"]);
    for signal in [1, 2, 15] {
        send(signal, &child);
    }
    assert_eq!(child.wait().unwrap().signal(), Some(15));
}
