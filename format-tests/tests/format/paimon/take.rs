//! The order of a table's rows, and taking them by their positions in it.

use fastrand::Rng;
use pagehop::{ErrorKind, ScanOptions, Table, col};

use super::rows::{assert_same_order, lines};
use super::{drain, sample};

/// Takes random rows, with all columns and with the last, and compares them with a scan's at those positions.
pub(super) fn check_take(table: &Table, context: &str) {
    let (all, _) = drain(table.scan(&ScanOptions::new().ordered().threads(3).split_size(4096))).unwrap();
    let row_count = all.num_rows() as u64;
    let mut random = Rng::with_seed(row_count);
    let mut positions: Vec<u64> = (0..row_count.min(20)).map(|_| random.u64(..row_count)).collect();
    positions.extend(row_count.checked_sub(1));

    let last = all.project(&[all.num_columns() - 1]).unwrap();
    let only_last = ScanOptions::new().column_paths([col(last.schema().field(0).name())]);
    for (rows, options) in [(all, ScanOptions::new().threads(2)), (last, only_last)] {
        let rows = lines(&rows, &[]);
        let expected: Vec<_> = positions.iter().map(|&position| rows[position as usize].clone()).collect();
        let (taken, _) = drain(table.take(positions.clone(), &options)).unwrap();
        assert_same_order(&lines(&taken, &[]), &expected, &format!("{context}, taking {positions:?}"));
    }

    let error = drain(table.take([row_count], &ScanOptions::new())).unwrap_err();
    assert!(error.to_string().contains(&format!("no row {row_count} to take")), "{context}: {error}");
}

#[test]
fn an_ordered_scan_has_one_order_whatever_its_threads_columns_and_limit() {
    for name in ["orders", "accounts", "totals", "events"] {
        let table = Table::open(&*sample(name)).unwrap();
        let first_column = |options: ScanOptions| {
            let (rows, _) = drain(table.scan(&options.ordered())).unwrap();
            lines(&rows.project(&[0]).unwrap(), &[])
        };
        let all = first_column(ScanOptions::new());
        for threads in 2..10 {
            let options =
                ScanOptions::new().threads(threads).split_size(1).columns([table.column_names()[0]]);
            assert_same_order(&first_column(options), &all, name);
        }
        for limit in [1, 7, all.len() / 2] {
            assert_same_order(&first_column(ScanOptions::new().limit(limit as u64)), &all[..limit], name);
        }
    }
}

#[test]
fn only_the_pages_of_the_taken_rows_are_read() {
    let table = Table::open(&*sample("orders")).unwrap();
    let row_count = table.count(&ScanOptions::new()).wait().unwrap();
    let (_, metrics) =
        drain(table.take([row_count - 1, 0, 0], &ScanOptions::new().columns(["price"]))).unwrap();
    assert_eq!(metrics.files_read, 2);
    assert_eq!(metrics.pages_read, 2);
}

#[test]
fn a_filter_or_a_limit_is_refused() {
    let table = Table::open(&*sample("orders")).unwrap();
    for options in [ScanOptions::new().limit(1), ScanOptions::new().filter(col("price").gt(1))] {
        assert_eq!(table.take([0], &options).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
}
