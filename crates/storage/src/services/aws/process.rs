//! Credentials from the program that a profile's `credential_process` names.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use futures::channel::oneshot;
use reqsign_aws_v4::{Credential, ProcessCredentialProvider};
use reqsign_core::{CommandExecute, CommandOutput, Context, ProvideCredential, Result};

use crate::services::call::note_failure;

/// Credentials are a few kilobytes.
const MAX_OUTPUT: u64 = 1 << 20;
/// How often to look whether a program that has closed its output has ended.
const EXIT_POLL: Duration = Duration::from_millis(2);

#[derive(Debug)]
pub(super) struct Process(ProcessCredentialProvider);

impl Process {
    pub(super) fn new(command_line: &str) -> Self {
        Self(ProcessCredentialProvider::new().with_command(command_line))
    }
}

impl ProvideCredential for Process {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> Result<Option<Credential>> {
        self.0.provide_credential(&context.clone().with_command_execute(Executor)).await
    }
}

#[derive(Debug)]
struct Executor;

impl CommandExecute for Executor {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        arguments: &'a [&'a str],
    ) -> Result<CommandOutput> {
        // A failure is final, since each further run might prompt the user or count as a wrong password.
        let output = run(program, arguments).await;
        match &output {
            Ok(output) if output.success() => {}
            Ok(output) => note_failure(format!("it ended with the status {}", output.status), false),
            Err(error) => note_failure(format!("it cannot be run: {}", error.kind()), false),
        }
        Ok(output?)
    }
}

/// What the program writes to standard error is dropped, since it may hold secrets.
async fn run(program: &str, arguments: &[&str]) -> io::Result<CommandOutput> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = KilledOnDrop(command.spawn()?);
    let pipe = child.0.stdout.take().expect("its output is piped");

    // Not on the blocking pool, whose shutdown would wait for a program that hangs.
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new().name("pagehop-credentials".to_owned()).spawn(move || {
        let mut stdout = Vec::new();
        let read = pipe.take(MAX_OUTPUT).read_to_end(&mut stdout);
        // Sending fails only if nobody waits any more.
        let _ = sender.send(read.map(|_| stdout));
    })?;
    let stdout = receiver.await.map_err(io::Error::other)??;
    loop {
        if let Some(status) = child.0.try_wait()? {
            return Ok(CommandOutput { status: status.code().unwrap_or(-1), stdout, stderr: Vec::new() });
        }
        tokio::time::sleep(EXIT_POLL).await;
    }
}

/// A call that times out or is dropped leaves no program behind.
struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            // Waiting only frees its entry in the process table.
            let _ = self.0.wait();
        }
    }
}
