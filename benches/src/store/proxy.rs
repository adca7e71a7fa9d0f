//! A loopback proxy that makes a local S3 server as slow as a distant one, and logs what passes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

const LATENCY: Duration = Duration::from_millis(20);
const BYTES_PER_SECOND: f64 = 80e6;

pub(super) struct Proxy {
    pub(super) endpoint: String,
    log: Arc<Mutex<Vec<Exchange>>>,
}

struct Exchange {
    started: Instant,
    ended: Instant,
    body_len: u64,
}

/// What a scan cost.
pub(super) struct Usage {
    pub(super) requests: usize,
    pub(super) bytes: u64,
    /// The most requests of which each started after the one before had ended.
    pub(super) round_trips: usize,
}

impl Proxy {
    pub(super) fn start(server: SocketAddr) -> io::Result<Self> {
        let (listener, log) = (TcpListener::bind("127.0.0.1:0")?, Arc::<Mutex<_>>::default());
        let proxy = Self { endpoint: format!("http://{}", listener.local_addr()?), log: log.clone() };
        spawn(move || {
            for (client, log) in listener.incoming().flatten().zip(std::iter::repeat(log)) {
                spawn(move || relay(client, server, &log));
            }
        });
        Ok(proxy)
    }

    /// What has passed since this was last asked.
    pub(super) fn take_usage(&self) -> Usage {
        let mut log = std::mem::take(&mut *self.log.lock().unwrap());
        log.sort_by_key(|exchange| exchange.ended);
        let mut chain: Vec<&Exchange> = Vec::new();
        for exchange in &log {
            chain.extend(chain.last().is_none_or(|last| last.ended <= exchange.started).then_some(exchange));
        }
        Usage {
            requests: log.len(),
            bytes: log.iter().map(|exchange| exchange.body_len).sum(),
            round_trips: chain.len(),
        }
    }
}

/// Passes on requests without a body, and answers of a stated length, until either side closes.
fn relay(client: TcpStream, server: SocketAddr, log: &Mutex<Vec<Exchange>>) -> io::Result<()> {
    let server = TcpStream::connect(server)?;
    [&client, &server].iter().try_for_each(|stream| stream.set_nodelay(true))?;
    let (mut requests, mut answers, mut piece) =
        (BufReader::new(&client), BufReader::new(&server), vec![0; 256 << 10]);
    loop {
        let (request, started) = (read_head(&mut requests)?, Instant::now());
        sleep(LATENCY);
        (&server).write_all(request.as_bytes())?;
        let (answer, answered) = (read_head(&mut answers)?, Instant::now());
        let stated = answer
            .lines()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
        let body_len: u64 = stated.filter(|_| !request.starts_with("HEAD")).unwrap_or(0);
        // Logged before the client can have it all, so that the log is complete when a scan ends.
        let record = || log.lock().unwrap().push(Exchange { started, ended: Instant::now(), body_len });
        (body_len == 0).then(record);
        (&client).write_all(answer.as_bytes())?;
        for sent in (0..body_len).step_by(piece.len()) {
            let len = piece.len().min((body_len - sent) as usize);
            answers.read_exact(&mut piece[..len])?;
            let due = answered + Duration::from_secs_f64((sent + len as u64) as f64 / BYTES_PER_SECOND);
            sleep(due.saturating_duration_since(Instant::now()));
            (sent + len as u64 == body_len).then(record);
            (&client).write_all(&piece[..len])?;
        }
    }
}

fn read_head(stream: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}
