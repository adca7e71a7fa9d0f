//! Text like that of a web service's requests: URLs, JSON documents and log lines.

use arrow_array::{Int32Array, RecordBatch, StringArray};
use arrow_schema::ArrowError;
use fastrand::Rng;

use super::synthetic::{batches, column};

const HOSTS: [&str; 4] = ["www.example.com", "shop.example.com", "static.example.net", "api.example.org"];
const SECTIONS: [&str; 6] = ["products", "search", "account/orders", "images/thumbnails", "v2/items", "help"];
const EVENTS: [&str; 5] = ["page_view", "click", "add_to_cart", "search", "checkout"];
const AGENTS: [&str; 3] = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/126.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
    "curl/8.7.1",
];
const VOCABULARY: usize = 20_000;

/// 500,000 rows.
pub(super) fn requests() -> impl Iterator<Item = Result<RecordBatch, ArrowError>> {
    batches(50, |random, first_row| {
        let mut millis = first_row * 40;
        vec![
            column::<Int32Array, _>("code", random, 0, |random| random.i32(0..1000)),
            column::<StringArray, _>("url", random, 0, |random| {
                format!("https://{}{}", common(random, &HOSTS), path(random))
            }),
            column::<StringArray, _>("json", random, 0, json),
            column::<StringArray, _>("line", random, 0, |random| {
                millis += random.usize(..80);
                log_line(random, millis)
            }),
        ]
    })
}

/// A number below `count`, with the low ones as much more frequent as the common words of a language.
fn rank(random: &mut Rng, count: usize) -> usize {
    (count as f64 + 1.0).powf(random.f64()) as usize - 1
}

fn common(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rank(random, choices.len())]
}

fn word(random: &mut Rng) -> String {
    let mut letters = Rng::with_seed(rank(random, VOCABULARY) as u64);
    (0..letters.usize(3..11)).map(|_| letters.lowercase()).collect()
}

fn path(random: &mut Rng) -> String {
    let mut path = format!("/{}/{}-{}", common(random, &SECTIONS), word(random), word(random));
    if random.bool() {
        path += &format!("?id={}&utm_source={}", random.u32(..1_000_000), word(random));
    }
    path
}

fn json(random: &mut Rng) -> String {
    let document = serde_json::json!({
        "event": common(random, &EVENTS),
        "user": {"id": rank(random, 5_000_000), "name": word(random), "returning": random.bool()},
        "session": format!("{:016x}", random.u64(..)),
        "price": f64::from(random.u32(..50_000)) / 100.0,
        "tags": (0..random.usize(..4)).map(|_| word(random)).collect::<Vec<_>>(),
    });
    document.to_string()
}

fn log_line(random: &mut Rng, millis: usize) -> String {
    let seconds = millis / 1000;
    let time =
        format!("{:02}:{:02}:{:02}.{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60, millis % 1000);
    let client = format!("10.{}.{}.{}", rank(random, 16), random.u8(..), random.u8(..));
    let status = common(random, &["200", "200", "304", "404", "500"]);
    let size = rank(random, 200_000);
    let agent = common(random, &AGENTS);
    format!(r#"{client} - - [2024-03-01T{time}Z] "GET {} HTTP/1.1" {status} {size} "{agent}""#, path(random))
}
