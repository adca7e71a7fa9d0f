//! The C API. `include/pagehop.h` is generated from this crate, so its doc comments are written for C.
//!
//! Most of the boundary is in the signatures: a handle arrives as an `Option<&T>` or an `Option<Box<T>>`, and
//! text as a type that only C can make. `arguments` and `growable` read the remaining pointers. Their safety
//! rests on the caller keeping the rules at the top of the header, whose text is in `cbindgen.toml`.
#![allow(unsafe_code, reason = "the crate is the boundary with C")]
#![allow(unreachable_pub, reason = "cbindgen writes only what is `pub` to the header")]

mod arguments;
mod call;
mod context;
mod error;
mod file;
mod growable;
mod metrics;
mod options;
mod predicate;
mod scan;
mod split;
mod storage;
mod stream;
mod system_table;
mod table;
