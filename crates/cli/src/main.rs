//! The `pagehop` command.
//!
//! `arguments` and `input` turn flags into the library's options, `commands` has a file for each command, and
//! `output` writes rows. All reading, pruning and filtering is the library's.
#![forbid(unsafe_code)]

mod arguments;
mod catalog;
mod column_list;
mod commands;
mod failure;
mod input;
mod output;
mod row_list;
mod store;
mod text;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::arguments::Command;
use crate::failure::Result;

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

fn run(command: Command) -> Result<()> {
    let out = &mut BufWriter::new(io::stdout());
    match command {
        Command::Demo { keep } => commands::demo(keep.as_deref(), out)?,
        Command::Scan(arguments) => commands::scan(&arguments)?,
        Command::Changes(arguments) => commands::changes(&arguments)?,
        Command::Explain(arguments) => commands::explain(&arguments)?,
        Command::Count(arguments) => commands::count(&arguments)?,
        Command::Inspect(arguments) => commands::inspect(&arguments, out)?,
        Command::Verify(input) => commands::verify(&input, out)?,
        Command::Tables(arguments) => commands::tables(&arguments)?,
    }
    out.flush()?;
    Ok(())
}
