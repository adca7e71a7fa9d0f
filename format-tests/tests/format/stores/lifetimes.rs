//! A storage that outlives its runtime, or its process.

use std::sync::mpsc;

use pagehop::{ErrorKind, ParquetFile, Storage};
use tokio::runtime::Runtime;

use super::{FILE, options, row_5500, serve};
use crate::support::server::Server;
use crate::support::{assert_mentions, ids, try_scan};

#[test]
fn requests_fail_when_their_runtime_shuts_down() {
    let runtime = Runtime::new().unwrap();
    let handle = runtime.handle().clone();
    let mut running = Some(runtime);
    // The first request for a page is in flight when the runtime goes, and is answered only after the test.
    let (_test_is_running, test_has_ended) = mpsc::channel::<()>();
    let server = Server::start(move |request| {
        let is_for_a_page = request.range(FILE.len()).is_some_and(|range| range.end < FILE.len() / 2);
        if is_for_a_page && let Some(runtime) = running.take() {
            runtime.shutdown_background();
            test_has_ended.recv().unwrap_err();
        }
        serve(request)
    });
    let storage = Storage::new(options(&server).runtime(handle));
    let file = ParquetFile::open_in(&storage, "s3://lake/f").wait().unwrap();

    let during = try_scan(&file, &row_5500()).unwrap_err();
    let after = ParquetFile::open_in(&storage, "s3://lake/g").wait().unwrap_err();
    for error in [during, after] {
        assert_eq!(error.kind(), ErrorKind::Io);
        assert_mentions(error, "shut down");
    }
}

/// Runs again as the only test of a process, since a fork would copy the locks that other tests hold.
#[cfg(target_os = "linux")]
#[test]
fn a_file_opened_before_a_fork_is_read_over_new_connections() {
    const IS_ALONE: &str = "PAGEHOP_TEST_IS_ALONE";
    if std::env::var_os(IS_ALONE).is_none() {
        let name = "stores::lifetimes::a_file_opened_before_a_fork_is_read_over_new_connections";
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        let output = command.args(["--exact", name]).env(IS_ALONE, "1").output().unwrap();
        return assert_mentions(String::from_utf8_lossy(&output.stdout), "ok. 1 passed");
    }
    let server = Server::start(serve);
    let runtime = Runtime::new().unwrap();
    for options in [options(&server), options(&server).runtime(runtime.handle().clone())] {
        let file = ParquetFile::open_in(&Storage::new(options.connections(1)), "s3://lake/f").wait().unwrap();
        let reads_the_row = || try_scan(&file, &row_5500()).is_ok_and(|(rows, _)| ids(&rows) == [5500]);
        let parents = server.take_requests().iter().map(|request| request.connection).max().unwrap();

        assert!(holds_in_a_child(reads_the_row));
        assert!(server.take_requests().iter().all(|request| request.connection > parents));
        assert!(reads_the_row());
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "the standard library cannot fork")]
fn holds_in_a_child(check: impl Fn() -> bool) -> bool {
    /// Ends a child that hangs.
    const ALARM_SECONDS: u32 = 60;
    let mut status = -1;
    // SAFETY: The other threads of this process only wait for sockets, and the C library keeps its allocator
    // usable in a child. The child never returns from here, and `status` outlives `waitpid`.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(ALARM_SECONDS);
            let holds = std::panic::catch_unwind(std::panic::AssertUnwindSafe(check)).unwrap_or(false);
            libc::_exit(if holds { 0 } else { 1 });
        }
        libc::waitpid(child, &mut status, 0);
    }
    status == 0
}
