//! Commands on a URL, against a server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;

use crate::folder::Folder;

/// Serves `file` as `/a file`, after turning the first request away. Returns the port.
fn serve(file: Vec<u8>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for (number, client) in listener.incoming().flatten().enumerate() {
            answer(client, &file, number == 0);
        }
    });
    port
}

fn answer(mut client: TcpStream, file: &[u8], is_busy: bool) {
    let lines = BufReader::new(&client).lines().map(Result::unwrap);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let (status, range) = if is_busy {
        (503, 0..1)
    } else if !head[0].contains(" /a%20file ") {
        (404, 0..1)
    } else if let Some(range) = requested_range(&head, file.len()) {
        (206, range)
    } else {
        (200, 0..file.len())
    };
    let mut response = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nETag: \"1\"\r\n");
    response += &format!("Content-Range: bytes {}-{}/{}\r\n", range.start, range.end - 1, file.len());
    response += &format!("Content-Length: {}\r\n\r\n", range.len());
    // After an error's status the client may hang up without reading the body.
    let _ = client.write_all(&[response.as_bytes(), &file[range]].concat());
}

fn requested_range(head: &[String], size: usize) -> Option<Range<usize>> {
    let bounds = head.iter().find_map(|line| line.strip_prefix("range: bytes="))?;
    let number = |text: &str| text.parse::<usize>().unwrap();
    match bounds.split_once('-')? {
        ("", len) => Some(size - number(len)..size),
        (first, last) => Some(number(first)..number(last) + 1),
    }
}

#[test]
fn a_url_is_read_by_range_with_retries_and_its_password_is_not_shown() {
    let folder = Folder::with_files();
    let url = format!("http://me:hunter2@127.0.0.1:{}", serve(folder.read("ids.parquet")));
    let rows =
        folder.ok(&format!("scan {url}/a%20file --where id=5 --format jsonl --max-gap 0 --stats stats"));
    assert_eq!(rows, "{\"id\":5}\n");

    let stats = folder.read_json("stats");
    assert_eq!(stats["requests"], 3);
    assert_eq!(stats["retries"], 1);
    assert!(stats["bytes_read"].as_u64().unwrap() < 75_000, "{stats}");

    let message = folder.fails(&format!("scan {url}/other.parquet"), 1, "pagehop: http://127.0.0.1:");
    assert!(!message.contains("hunter2"), "{message}");
}
