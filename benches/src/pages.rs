//! Puts measured figures into the README and the docs. `benches/datafusion` compiles this file too.
//!
//! A page marks each place as `<!-- name -->`, the figures, and `<!-- end -->`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Replaces what stands between the markers of `name` in a page.
pub(crate) fn write(page: &Path, name: &str, figures: &str) -> Result<()> {
    let failure = || format!("cannot update {}", page.display());
    let old = fs::read_to_string(page).with_context(failure)?;
    let new = replace(&old, name, figures).with_context(failure)?;
    fs::write(page, new).with_context(failure)
}

fn replace(page: &str, name: &str, figures: &str) -> Result<String> {
    let opening = format!("<!-- {name} -->");
    let (before, rest) = page.split_once(&opening).with_context(|| format!("it has no {opening}"))?;
    ensure!(!rest.contains(&opening), "it has {opening} twice");
    // Looking further than the next marker would delete the text up to another place's end.
    let after = rest.find("<!--").map_or("", |next_marker| &rest[next_marker..]);
    ensure!(after.starts_with("<!-- end"), "{opening} has no end");
    Ok(format!("{before}{opening}{figures}{after}"))
}

/// The number of cores, their model, and their widest vector instructions on x86-64.
pub(crate) fn processor() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model_line = processors.lines().find(|line| line.starts_with("model name"));
    let model = match model_line.and_then(|line| line.split_once(": ")) {
        Some((_, name)) => name,
        None => std::env::consts::ARCH,
    };
    let cores = std::thread::available_parallelism()?;
    let vectors = if processors.contains(" avx512f") {
        " with AVX-512"
    } else if processors.contains(" avx2") {
        " with AVX2"
    } else {
        ""
    };
    Ok(format!("{cores} cores of {model}{vectors}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: &str = "| Scan | <!-- scan -->2x<!-- end --> |\n| Merge | <!-- merge -->3x<!-- end --> |\n";

    #[test]
    fn one_row_changes_and_the_others_stay() {
        let page = replace(ROWS, "merge", "4.5x").unwrap();
        assert_eq!(page, ROWS.replace("3x", "4.5x"));
        let page = replace(&page, "scan", "1x").unwrap();
        assert_eq!(page, ROWS.replace("3x", "4.5x").replace("2x", "1x"));
    }

    #[test]
    fn a_table_is_replaced_whole() {
        let page = "Before\n<!-- scan -->\n| 1 |\n| 2 |\n<!-- end -->\nAfter\n";
        let expected = "Before\n<!-- scan -->\n| 3 |\n<!-- end -->\nAfter\n";
        assert_eq!(replace(page, "scan", "\n| 3 |\n").unwrap(), expected);
    }

    #[test]
    fn faulty_markers_are_errors() {
        let error = |page: &str, name| replace(page, name, "1x").unwrap_err().to_string();
        assert_eq!(error(ROWS, "store"), "it has no <!-- store -->");
        assert_eq!(error(&ROWS.repeat(2), "scan"), "it has <!-- scan --> twice");
        assert_eq!(error(&ROWS.replacen("<!-- end -->", "", 1), "scan"), "<!-- scan --> has no end");
        assert_eq!(error("<!-- scan -->2x", "scan"), "<!-- scan --> has no end");
    }
}
