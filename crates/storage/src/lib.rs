//! Serves the byte ranges that a reader asks for, from local files and object stores.
//!
//! A [`Storage`] opens a [`Location`] as an [`Object`]. A local one is read on the spot. A remote one
//! is read through [`Request`]s, which run on an I/O runtime from when they are made until they
//! are dropped, and count against a scan's [`Account`].
#![forbid(unsafe_code)]

mod account;
mod client;
mod coalesce;
mod derived;
mod files;
mod local;
mod location;
mod mount;
mod object;
#[cfg(feature = "opendal")]
mod operator;
mod options;
mod per_process;
mod remote;
mod request;
mod retry;
mod runtime;
mod services;
mod source;
mod storage;
mod store;
mod stores;
mod vending;
#[cfg(feature = "web")]
mod web;

pub use account::{Account, Traffic};
pub use derived::{with_attachment, with_catalog_options, with_vended_keys};
pub use files::{Child, Files};
pub use location::{Location, percent_decoded};
pub use object::{Object, Wanted};
#[cfg(feature = "opendal")]
pub use opendal;
pub use options::StorageOptions;
pub use request::Request;
pub use source::Source;
pub use storage::Storage;
pub use store::{Entry, Reply, Stat, Store};
pub use vending::{IssuedKeys, Issuer};
#[cfg(feature = "web")]
pub use web::{Answer, Web};
