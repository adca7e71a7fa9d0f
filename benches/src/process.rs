//! Other processes: those that run to their end, and those that answer requests.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A command that starts the suite again.
pub(crate) fn this_program() -> Result<Command> {
    Ok(Command::new(std::env::current_exe()?))
}

/// A command for a program that is kept to the first so many cores.
pub(crate) fn on_cores(cores: usize, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("taskset");
    command.arg("-c").arg(format!("0-{}", cores - 1)).arg(program);
    command
}

/// Runs a command that must succeed.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// What a command prints, if it succeeds.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

/// A process that reads lines of JSON and answers in kind. It is idle between requests.
pub(crate) struct JsonProcess {
    child: Child,
    replies: RefCell<BufReader<ChildStdout>>,
}

impl JsonProcess {
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot start {command:?}"))?;
        let replies = BufReader::new(child.stdout.take().expect("its output is piped"));
        Ok(Self { child, replies: RefCell::new(replies) })
    }

    /// Sends a line that has no answer.
    pub(crate) fn send(&self, message: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        let mut input = self.child.stdin.as_ref().expect("its input is piped");
        Ok(input.write_all(line.as_bytes())?)
    }

    pub(crate) fn request<T: DeserializeOwned>(&self, request: &impl Serialize) -> Result<T> {
        self.send(request)?;
        let mut reply = String::new();
        let len = self.replies.borrow_mut().read_line(&mut reply)?;
        ensure!(len > 0, "the process ended without an answer");
        Ok(serde_json::from_str(&reply)?)
    }
}

impl Drop for JsonProcess {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        drop(self.child.wait());
    }
}
