//! Keys reach no log, message or split.

use std::fmt::Write;
use std::sync::Mutex;

use tracing::span::{Attributes, Id, Record};
use tracing::{Dispatch, Event, Metadata, Subscriber};

use super::datasets::{folder, open_folder};
use super::*;
use crate::support::{assert_mentions, matching};

/// Looks for the start of each key: as it is, in hexadecimal, and as `Debug` lists bytes.
#[track_caller]
fn assert_has_no_key(output: &[u8]) {
    for key in [&FOOTER_KEY[..], SALARY_KEY, NAME_KEY, WRONG_KEY] {
        let start = &key[..14];
        let hexadecimal: String = start.iter().map(|byte| format!("{byte:02x}")).collect();
        let listed = format!("{start:?}");
        for form in [start, hexadecimal.as_bytes(), listed.trim_matches(['[', ']']).as_bytes()] {
            assert!(!output.windows(form.len()).any(|window| window == form));
        }
    }
}

/// Writes down every span and event.
struct Log(Arc<Mutex<String>>);

impl Subscriber for Log {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes) -> Id {
        writeln!(self.0.lock().unwrap(), "{span:?}").unwrap();
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, values: &Record) {
        writeln!(self.0.lock().unwrap(), "{values:?}").unwrap();
    }

    fn event(&self, event: &Event) {
        writeln!(self.0.lock().unwrap(), "{event:?}").unwrap();
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

#[test]
fn logs_errors_and_debug_output_have_no_key() {
    let log = Arc::new(Mutex::new(String::new()));
    // With a single subscriber, `tracing` lets the threads of other tests turn off what they reach first.
    let _second = Dispatch::new(Log(Arc::default()));
    let _guard = tracing::subscriber::set_default(Log(log.clone()));

    let mut output = String::new();
    let too_long = [&WRONG_KEY[..], b"!"].concat();
    let all = [
        all_keys(),
        all_keys().footer(WRONG_KEY),
        all_keys().column("salary", WRONG_KEY),
        all_keys().column("salary", too_long),
    ];
    for mode in FOOTER_MODES {
        let bytes = small(by_column(mode));
        for keys in &all {
            writeln!(output, "{keys:?} {:?}", storage_with(keys.clone())).unwrap();
            let opened = open(&bytes, keys);
            writeln!(output, "{opened:?}").unwrap();
            let Ok(file) = opened else { continue };
            let options = matching("salary = 2500").threads(1);
            writeln!(output, "{:?} {:?}", try_scan(&file, &options), file.explain(&options)).unwrap();
            writeln!(output, "{:?} {:?} {:?}", file.inspect(), file.verify(), file.footer()).unwrap();
            assert_has_no_key(&file.footer().to_bytes());
        }
    }
    assert_mentions(&output, "has 17 bytes");
    assert_has_no_key(output.as_bytes());

    let log = log.lock().unwrap();
    assert_mentions(&log, "plan_row_group");
    assert_has_no_key(log.as_bytes());
}

#[test]
fn splits_have_no_key() {
    let folder = folder();
    let dataset = open_folder(&folder, all_keys());
    let splits = dataset.plan(&matching("salary = 2500")).wait().unwrap();
    assert_has_no_key(&splits[0].to_bytes().unwrap());
    assert_has_no_key(format!("{dataset:?} {splits:?}").as_bytes());
}
