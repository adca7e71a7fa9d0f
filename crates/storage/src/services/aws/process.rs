//! Credentials from the program that a profile's `credential_process` names.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt};
use reqsign_aws_v4::{Credential, ProcessCredentialProvider};
use reqsign_core::{CommandExecute, CommandOutput, Context, ProvideCredential, Result};

use crate::services::call::note_failure;

/// Credentials are a few kilobytes.
const MAX_OUTPUT: u64 = 1 << 20;
/// How often to look whether a program that has closed its output has ended.
const EXIT_POLL: Duration = Duration::from_millis(2);

#[derive(Debug)]
pub(super) struct Process {
    provider: ProcessCredentialProvider,
    executor: Executor,
}

impl Process {
    pub(super) fn new(command_line: &str) -> Self {
        let provider = ProcessCredentialProvider::new().with_command(command_line);
        Self { provider, executor: Executor::default() }
    }
}

impl ProvideCredential for Process {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> Result<Option<Credential>> {
        self.provider.provide_credential(&context.clone().with_command_execute(self.executor.clone())).await
    }
}

/// Keeps a run going when a request times out, so that a program that waits for its user is not started again.
#[derive(Clone, Debug, Default)]
struct Executor(Arc<Mutex<Option<Run>>>);

type Run = Shared<BoxFuture<'static, std::result::Result<CommandOutput, io::ErrorKind>>>;

impl Executor {
    fn current_run(&self) -> MutexGuard<'_, Option<Run>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CommandExecute for Executor {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        arguments: &'a [&'a str],
    ) -> Result<CommandOutput> {
        let mut command = Command::new(program);
        command.args(arguments);
        let start = || run(command).map_err(|error| error.kind()).boxed().shared();
        let running = self.current_run().get_or_insert_with(start).clone();
        let output = running.await;
        *self.current_run() = None;

        // A failure is final, since each further run might prompt the user or count as a wrong password.
        match &output {
            Ok(output) if output.success() => {}
            Ok(output) => note_failure(format!("it ended with the status {}", output.status), false),
            Err(kind) => note_failure(format!("it cannot be run: {kind}"), false),
        }
        Ok(output.map_err(io::Error::from)?)
    }
}

/// What the program writes to standard error is dropped, since it may hold secrets.
async fn run(mut command: Command) -> io::Result<CommandOutput> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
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

/// A storage that is dropped leaves no program behind.
struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            // Waiting only frees its entry in the process table.
            let _ = self.0.wait();
        }
    }
}
