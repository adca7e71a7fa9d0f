//! A loopback proxy that makes a local S3 server as slow as a distant one, and logs what passes.
//!
//! It repeats responses from memory, since a distant server would not compete with the reader for its cores.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

const LATENCY: Duration = Duration::from_millis(20);
const BYTES_PER_SECOND: f64 = 80e6;
/// A body is sent in pieces of this size, with a pause before each.
const PIECE_LEN: usize = 256 << 10;
const MAX_CACHED_BYTES: usize = 1 << 30;

pub(crate) struct Proxy {
    pub(crate) endpoint: String,
    shared: Arc<Shared>,
}

/// What the threads of all connections share.
struct Shared {
    server: SocketAddr,
    log: Mutex<Vec<Exchange>>,
    /// The response to each request so far, by its first line and its range.
    responses: Mutex<HashMap<String, Arc<Response>>>,
}

struct Response {
    head: String,
    body: Vec<u8>,
}

struct Exchange {
    started: Instant,
    ended: Instant,
    body_len: u64,
}

/// What a scan cost.
pub(crate) struct Usage {
    pub(crate) requests: usize,
    pub(crate) bytes: u64,
    /// The most requests of which each started after the one before had ended.
    pub(crate) round_trips: usize,
}

impl Proxy {
    pub(super) fn start(server: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let shared = Arc::new(Shared { server, log: Mutex::default(), responses: Mutex::default() });
        let proxy = Self { endpoint, shared: shared.clone() };
        spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                spawn(move || shared.serve(&client));
            }
        });
        Ok(proxy)
    }

    /// What has passed since the last call.
    pub(crate) fn take_usage(&self) -> Usage {
        // A scan may end before the responses that its filter made needless.
        sleep(2 * LATENCY);
        let mut log = std::mem::take(&mut *self.shared.log.lock().unwrap());

        // Always taking the exchange that ends first gives the longest chain.
        log.sort_by_key(|exchange| exchange.ended);
        let mut round_trips = 0;
        let mut chain_end = None;
        for exchange in &log {
            if chain_end.is_none_or(|end| end <= exchange.started) {
                round_trips += 1;
                chain_end = Some(exchange.ended);
            }
        }
        let bytes = log.iter().map(|exchange| exchange.body_len).sum();
        Usage { requests: log.len(), bytes, round_trips }
    }
}

impl Shared {
    /// Answers requests without a body until the client closes. The objects must not change.
    fn serve(&self, client: &TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut requests = BufReader::new(client);
        loop {
            let request = read_head(&mut requests)?;
            let started = Instant::now();
            let response = self.response_to(&request)?;
            sleep(LATENCY);
            self.send_slowly(&response, client, started)?;
        }
    }

    /// Logs the exchange before its last write, so that the log is complete when a scan ends.
    fn send_slowly(&self, response: &Response, mut client: &TcpStream, started: Instant) -> io::Result<()> {
        let body_len = response.body.len();
        if body_len == 0 {
            self.log_exchange(started, body_len);
        }
        client.write_all(response.head.as_bytes())?;

        let body_started = Instant::now();
        let mut sent = 0;
        for piece in response.body.chunks(PIECE_LEN) {
            sent += piece.len();
            let due = Duration::from_secs_f64(sent as f64 / BYTES_PER_SECOND);
            sleep(due.saturating_sub(body_started.elapsed()));
            if sent == body_len {
                self.log_exchange(started, body_len);
            }
            client.write_all(piece)?;
        }
        Ok(())
    }

    fn log_exchange(&self, started: Instant, body_len: usize) {
        self.log.lock().unwrap().push(Exchange { started, ended: Instant::now(), body_len: body_len as u64 });
    }

    fn response_to(&self, request: &str) -> io::Result<Arc<Response>> {
        let key = format!("{:?} {:?}", request.lines().next(), header(request, "range"));
        if let Some(cached) = self.responses.lock().unwrap().get(&key) {
            return Ok(cached.clone());
        }
        let response = Arc::new(forward(request, self.server)?);

        let mut responses = self.responses.lock().unwrap();
        let cached_bytes: usize = responses.values().map(|cached| cached.body.len()).sum();
        if cached_bytes > MAX_CACHED_BYTES {
            responses.clear();
        }
        responses.insert(key, response.clone());
        Ok(response)
    }
}

fn forward(request: &str, server: SocketAddr) -> io::Result<Response> {
    let mut server = BufReader::new(TcpStream::connect(server)?);
    server.get_mut().write_all(request.as_bytes())?;
    let head = read_head(&mut server)?;

    // The response to a HEAD gives a length but has no body.
    let body_len = match header(&head, "content-length") {
        Some(len) if !request.starts_with("HEAD") => len.parse().map_err(io::Error::other)?,
        _ => 0,
    };
    let mut body = vec![0; body_len];
    server.read_exact(&mut body)?;
    Ok(Response { head, body })
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    for line in head.lines() {
        if let Some((found, value)) = line.split_once(':')
            && found.eq_ignore_ascii_case(name)
        {
            return Some(value.trim());
        }
    }
    None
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
