//! The command as users run it. These tests share one binary, because linking is slow.

mod datasets;
mod files;
mod folder;
mod formats;
mod release;
mod reports;
#[cfg(target_os = "linux")]
mod signals;
mod tables;
#[cfg(feature = "http")]
mod urls;
