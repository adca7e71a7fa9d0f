//! The command as users run it. These tests share one binary, because linking is slow.

mod catalogs;
mod changes;
#[cfg(all(unix, feature = "s3"))]
mod credentials;
mod datasets;
mod files;
mod folder;
#[cfg(target_os = "linux")]
mod follow;
mod formats;
#[cfg(unix)]
mod newer_tables;
mod release;
mod reports;
#[allow(dead_code, reason = "the library's tests use the rest")]
#[path = "../../../../format-tests/tests/format/support/server.rs"]
mod server;
#[cfg(target_os = "linux")]
mod signals;
mod tables;
#[cfg(feature = "http")]
mod urls;
