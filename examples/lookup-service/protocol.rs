//! The line protocol. A request is a JSON array of a key's values, and each gets one line in return.
//!
//! | Request | Answer |
//! |---|---|
//! | `["east", 4]` | `{"snapshot":4,"row":{"order_id":4,"region":"east"}}` |
//! | A key that is absent or deleted | `{"snapshot":4,"row":null}` |
//! | Anything else | `{"error":"..."}`, and the connection stays open |

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use pagehop::KeyLookup;
use pagehop::arrow_array::{ArrayRef, RecordBatch, StringArray};
use serde_json::{Value, json};

use crate::json_rows::row_to_json;
use crate::{CurrentLookup, errors};

/// Without a limit, a client that never ends its line would take all memory. The line feed counts.
const REQUEST_BYTES_MAX: usize = 4096;

/// Answers one line after another, until the client closes the connection.
pub(crate) fn answer_requests(mut stream: &TcpStream, current: &CurrentLookup) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut requests = BufReader::new(stream);
    loop {
        let mut request = Vec::new();
        if requests.by_ref().take(REQUEST_BYTES_MAX as u64).read_until(b'\n', &mut request)? == 0 {
            return Ok(());
        }
        let outcome = if request.len() == REQUEST_BYTES_MAX && !request.ends_with(b"\n") {
            requests.skip_until(b'\n')?;
            Err(anyhow!("a request may have at most {REQUEST_BYTES_MAX} bytes"))
        } else {
            look_up(&current.get(), &request)
        };
        let answer = outcome.unwrap_or_else(|error| json!({ "error": errors::describe(&error) }).to_string());
        stream.write_all(format!("{answer}\n").as_bytes())?;
    }
}

fn look_up(lookup: &KeyLookup, request: &[u8]) -> Result<String> {
    let table = lookup.table();
    let key = parse_key(request, table.primary_keys())?;

    // `get` takes any number of keys at once, which is how a join would call it.
    let found = lookup.get(&key).wait()?;
    let row = if found.rows.num_rows() == 0 { "null".to_owned() } else { row_to_json(&found.rows, 0)? };
    Ok(format!(r#"{{"snapshot":{},"row":{row}}}"#, json!(table.snapshot_id())))
}

/// Makes a batch of one row, with a column of text for each column of the primary key.
///
/// The lookup casts the text to the table's types, and refuses a value that the cast would change.
fn parse_key(request: &[u8], names: &[String]) -> Result<RecordBatch> {
    let usage = || format!("a key is a JSON array with a value for each of {}", names.join(", "));
    let values: Vec<Value> = serde_json::from_slice(request.trim_ascii_end()).with_context(usage)?;
    ensure!(values.len() == names.len(), "{}, but this one has {}", usage(), values.len());

    let mut columns = Vec::new();
    for (name, value) in names.iter().zip(values) {
        let text = match value {
            Value::String(text) => text,
            // Other numbers have been rounded to a float, and might now be another row's key.
            Value::Number(number) if !number.is_f64() => number.to_string(),
            other => bail!("the value of {name} must be a string or an integer, not {other}"),
        };
        let column: ArrayRef = Arc::new(StringArray::from(vec![text]));
        columns.push((name, column));
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}
