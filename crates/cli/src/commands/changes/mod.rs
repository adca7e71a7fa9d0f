//! `changes`: what has changed in a table between two snapshots, or in each new one.

mod arguments;
mod follow;

use std::time::Instant;

pub(crate) use self::arguments::ChangesArguments;
use super::scan::write_rows;
use crate::failure::{Failure, Result};
use crate::input::Input;

pub(crate) fn changes(arguments: &ChangesArguments) -> Result<()> {
    arguments.refuse_flags_of_scan()?;
    if arguments.follow {
        return follow::follow(arguments);
    }
    let Some(start) = arguments.start() else {
        return Err(Failure::WrongCall(
            "give --from, --from-tag, --from-time or --follow; --from 0 is the empty table".to_owned(),
        ));
    };
    let options = arguments.scan.options()?;
    let started = Instant::now();
    let (table, layout) = arguments.scan.open_table()?;
    let changes = table.changes(&start, &arguments.end(), arguments.mode()).wait()?;
    write_rows(&arguments.scan, &Input::Changes(changes.with_layout(layout)), &options, started)
}
