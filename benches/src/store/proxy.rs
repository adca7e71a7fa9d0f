//! A loopback proxy that makes a local S3 server as slow as a distant one, and logs what passes.
//!
//! It repeats answers from memory, since a distant server would not compete with the reader for its cores.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

const LATENCY: Duration = Duration::from_millis(20);
const BYTES_PER_SECOND: f64 = 80e6;
const MAX_REMEMBERED_BYTES: usize = 1 << 30;

pub(super) struct Proxy {
    pub(super) endpoint: String,
    log: Arc<Mutex<Vec<Exchange>>>,
}

/// The head and the body of the answer to each request so far, by its first line and its range.
type Answers = Mutex<HashMap<String, Arc<(String, Vec<u8>)>>>;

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
            let shared = (log, Arc::<Answers>::default());
            for (client, (log, answers)) in listener.incoming().flatten().zip(std::iter::repeat(shared)) {
                spawn(move || relay(client, server, &log, &answers));
            }
        });
        Ok(proxy)
    }

    /// What has passed since this was last asked.
    pub(super) fn take_usage(&self) -> Usage {
        // A scan may end before the answers that its filter made needless.
        sleep(2 * LATENCY);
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

/// Answers requests without a body until the client closes. The objects must not change.
fn relay(
    client: TcpStream,
    server: SocketAddr,
    log: &Mutex<Vec<Exchange>>,
    answers: &Answers,
) -> io::Result<()> {
    const PIECE_LEN: usize = 256 << 10;
    client.set_nodelay(true)?;
    let mut requests = BufReader::new(&client);
    loop {
        let (request, started) = (read_head(&mut requests)?, Instant::now());
        let (head, body) = &*answer(&request, server, answers)?;
        sleep(LATENCY);
        // Logged before the client can have it all, so that the log is complete when a scan ends.
        let record = || {
            log.lock().unwrap().push(Exchange { started, ended: Instant::now(), body_len: body.len() as u64 })
        };
        body.is_empty().then(record);
        (&client).write_all(head.as_bytes())?;
        let (answered, mut sent) = (Instant::now(), 0);
        for piece in body.chunks(PIECE_LEN) {
            sent += piece.len();
            sleep(Duration::from_secs_f64(sent as f64 / BYTES_PER_SECOND).saturating_sub(answered.elapsed()));
            (sent == body.len()).then(record);
            (&client).write_all(piece)?;
        }
    }
}

fn answer(request: &str, server: SocketAddr, answers: &Answers) -> io::Result<Arc<(String, Vec<u8>)>> {
    let key = format!("{:?} {:?}", request.lines().next(), header(request, "range"));
    if let Some(known) = answers.lock().unwrap().get(&key) {
        return Ok(known.clone());
    }
    let mut server = BufReader::new(TcpStream::connect(server)?);
    server.get_mut().write_all(request.as_bytes())?;
    let head = read_head(&mut server)?;
    let len = header(&head, "content-length")
        .and_then(|len| len.parse().ok())
        .filter(|_| !request.starts_with("HEAD"));
    let mut body = vec![0; len.unwrap_or(0)];
    server.read_exact(&mut body)?;

    let (answer, mut answers) = (Arc::new((head, body)), answers.lock().unwrap());
    if answers.values().map(|known| known.1.len()).sum::<usize>() > MAX_REMEMBERED_BYTES {
        answers.clear();
    }
    answers.insert(key, answer.clone());
    Ok(answer)
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let mut headers = head.lines().filter_map(|line| line.split_once(':'));
    headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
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
