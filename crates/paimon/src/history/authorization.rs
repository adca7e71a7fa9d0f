//! Refusing tables whose catalog filters their rows and masks their columns.
//!
//! Those rules are for the client to enforce. Even the metadata shows what they hide, in its bounds and counts.

use pagehop_base::{Error, Result};
use pagehop_paimon_format::TableSchema;

const OPTION: &str = "query-auth.enabled";

/// Refuses a schema that turns query authorization on.
pub fn refuse_query_authorization(schema: &TableSchema) -> Result<()> {
    match schema.raw_options().get(OPTION) {
        Some(value) if !value.eq_ignore_ascii_case("false") => {
            Err(Error::unsupported(format_args!("query authorization (`{OPTION}` = `{value}`)")))
        }
        _ => Ok(()),
    }
}
