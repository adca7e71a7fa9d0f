use std::io::Write;

use pagehop::Input;

use crate::arguments::ScanArguments;
use crate::failure::Result;

pub(crate) fn count(arguments: &ScanArguments, out: &mut impl Write) -> Result<()> {
    let options = arguments.options()?.columns([""; 0]);
    let rows = match arguments.open()? {
        Input::Table(table) => table.count(&options).wait()?,
        Input::File(file) => {
            let mut batches = file.scan(&options)?;
            while batches.next_batch()?.is_some() {}
            batches.metrics().rows
        }
    };
    Ok(writeln!(out, "{rows}")?)
}
