//! The command as users run it. These tests share one binary, because linking is slow.

mod datasets;
mod files;
mod folder;
mod release;
mod tables;
#[cfg(feature = "http")]
mod urls;
