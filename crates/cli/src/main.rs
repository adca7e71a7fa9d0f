//! The `pagehop` command.
#![forbid(unsafe_code)]

mod arguments;
mod commands;
mod failure;
mod input;
mod output;
mod row_list;
mod text;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::arguments::Command;
use crate::failure::Result;

fn main() -> ExitCode {
    run(Command::parse()).map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}

fn run(command: Command) -> Result<()> {
    let out = &mut BufWriter::new(io::stdout());
    match command {
        Command::Demo { keep } => commands::demo(keep.as_deref(), out),
        Command::Scan(arguments) => commands::scan(&arguments),
        Command::Explain(arguments) => commands::explain(&arguments, out),
        Command::Count(arguments) => commands::count(&arguments, out),
        Command::Inspect(input) => commands::inspect(&input, out),
        Command::Verify(input) => commands::verify(&input, out),
    }?;
    Ok(out.flush()?)
}
