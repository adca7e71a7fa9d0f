//! A web server on loopback, which answers as a test tells it and notes each request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) method: String,
    /// The path and the query, as they were sent.
    pub(crate) target: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: String,
    /// Which of the server's connections it came by, counted from 0.
    pub(crate) connection: usize,
}

impl Request {
    /// `None` if the client has hung up.
    fn read(client: &mut impl BufRead, connection: usize) -> Option<Self> {
        let mut lines = client.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first_line = lines.next()?;
        let mut words = first_line.split(' ').map(str::to_owned);
        let headers = lines.filter_map(|line| {
            let (name, value) = line.split_once(": ")?;
            Some((name.to_lowercase(), value.to_owned()))
        });
        let mut request = Self {
            method: words.next()?,
            target: words.next()?,
            headers: headers.collect(),
            body: String::new(),
            connection,
        };
        let len = request.header("content-length").parse().unwrap_or(0);
        client.take(len).read_to_string(&mut request.body).ok()?;
        Some(request)
    }

    /// Empty if there is none.
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    /// The path, as it was sent.
    pub(crate) fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// A parameter of the query, decoded.
    pub(crate) fn parameter(&self, name: &str) -> Option<String> {
        let (_, query) = self.target.split_once('?')?;
        let value = query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
        Some(form_decoded(value))
    }

    /// The range that it asks for, of a file of `size` bytes.
    pub(crate) fn range(&self, size: usize) -> Option<Range<usize>> {
        let number = |text: &str| text.parse::<usize>().unwrap();
        match self.header("range").strip_prefix("bytes=")?.split_once('-')? {
            ("", len) => Some(size.saturating_sub(number(len))..size),
            (first, last) => Some(number(first)..number(last) + 1),
        }
    }
}

/// Turns each `+` into a space, and each `%XX` into its byte.
pub(crate) fn form_decoded(text: &str) -> String {
    pagehop::opendal::raw::percent_decode_path(&text.replace('+', " "))
}

pub(crate) struct Response {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
    has_length: bool,
}

impl Response {
    pub(crate) fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), has_length: true }
    }

    pub(crate) fn part(file: &[u8], range: Range<usize>) -> Self {
        let content_range = format!("bytes {}-{}/{}", range.start, range.end - 1, file.len());
        Self::new(206, &file[range]).with("Content-Range", content_range)
    }

    /// The right answer to a request for `file`.
    pub(crate) fn of_file(request: &Request, file: &[u8]) -> Self {
        match request.range(file.len()) {
            Some(range) => Self::part(file, range),
            None => Self::new(200, file),
        }
    }

    pub(crate) fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Sends no length and half of the body, and hangs up.
    pub(crate) fn cut(mut self) -> Self {
        self.body.truncate(self.body.len() / 2);
        Self { has_length: false, ..self }
    }

    fn write(&self, client: &mut impl Write, has_body: bool) -> io::Result<()> {
        let mut head = format!("HTTP/1.1 {} X\r\n", self.status);
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        if self.has_length {
            head += &format!("Content-Length: {}\r\n\r\n", self.body.len());
        } else {
            head += "Connection: close\r\n\r\n";
        }
        let body = if has_body { &self.body[..] } else { &[] };
        client.write_all(&[head.as_bytes(), body].concat())?;
        client.flush()
    }
}

pub(crate) struct Server {
    /// Without a slash at its end.
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub(crate) fn start(answer: impl FnMut(&Request) -> Response + Send + 'static) -> Self {
        Self::start_over("http", |client| client, answer)
    }

    /// Talks through what `wrap` makes of each connection, such as TLS.
    pub(crate) fn start_over<S: Read + Write + Send + 'static>(
        scheme: &str,
        wrap: impl Fn(TcpStream) -> S + Send + 'static,
        answer: impl FnMut(&Request) -> Response + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let server = Self { url, requests: Arc::default() };
        let requests = server.requests.clone();
        let answer = Arc::new(Mutex::new(answer));
        std::thread::spawn(move || {
            for (connection, client) in listener.incoming().flatten().enumerate() {
                let mut client = BufReader::new(wrap(client));
                let requests = requests.clone();
                let answer = answer.clone();
                std::thread::spawn(move || {
                    while let Some(request) = Request::read(&mut client, connection) {
                        requests.lock().unwrap().push(request.clone());
                        let response = answer.lock().unwrap()(&request);
                        let sent = response.write(client.get_mut(), request.method != "HEAD");
                        if sent.is_err() || !response.has_length {
                            break;
                        }
                    }
                });
            }
        });
        server
    }

    /// Has `file` under every name.
    pub(crate) fn of_file(file: impl Into<Vec<u8>>) -> Self {
        let file = file.into();
        Self::start(move |request| Response::of_file(request, &file))
    }

    /// Those that have come since the last call.
    pub(crate) fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}
