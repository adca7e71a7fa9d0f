//! The scans that are timed.

use anyhow::Result;
use pagehop::roaring::RoaringBitmap;
use pagehop::{Location, ParquetFile};
use pagehop_bench_worker::{Scan, ScanKind};
use serde::Serialize;

use crate::data;

/// A scan, in terms that every contender can follow.
#[derive(Clone, Serialize)]
pub struct Workload {
    /// What reports call it.
    pub name: String,
    /// In file order. Empty for all.
    pub(crate) columns: Vec<String>,
    /// All must hold. The most selective comes first, for contenders that keep the order.
    pub(crate) filter: Vec<Condition>,
    #[serde(skip)]
    pub(crate) rows: Option<Vec<u64>>,
    #[serde(skip)]
    pub(crate) deletes: Option<RoaringBitmap>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Condition {
    pub(crate) column: String,
    pub(crate) operator: String,
    /// Several only with `=`, which then means any of them.
    pub(crate) values: Vec<String>,
}

impl Condition {
    fn parse(text: &str) -> Self {
        let parts: Vec<_> = text.splitn(3, ' ').collect();
        let [column, operator, values] = parts[..] else { panic!("not a condition: {text}") };
        let values = values.split('|').map(str::to_owned).collect();
        Self { column: column.to_owned(), operator: operator.to_owned(), values }
    }

    fn sql(&self) -> String {
        let literals: Vec<_> = self.values.iter().map(|value| sql_literal(value)).collect();
        match &literals[..] {
            [literal] => format!("{} {} {literal}", self.column, self.operator),
            _ => format!("{} IN ({})", self.column, literals.join(", ")),
        }
    }
}

/// Whatever is not a number is quoted.
fn sql_literal(value: &str) -> String {
    if value.parse::<f64>().is_ok() { value.to_owned() } else { format!("'{value}'") }
}

impl Workload {
    /// Each condition is `column operator value`, where `a|b` stands for either value.
    pub fn new(name: &str, columns: &str, filter: &[&str]) -> Self {
        Self {
            name: name.to_owned(),
            columns: columns.split_whitespace().map(str::to_owned).collect(),
            filter: filter.iter().map(|text| Condition::parse(text)).collect(),
            rows: None,
            deletes: None,
        }
    }

    /// The same scan under another name, with a scattered share of the table's rows deleted.
    fn deleting(self, name: &str, percent: u8, row_count: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(percent.into());
        let deletes = (0..row_count as u32).filter(|_| random.u8(..100) < percent).collect();
        Self { name: name.to_owned(), deletes: Some(deletes), ..self }
    }

    /// The filter as SQL, if there is one.
    pub(crate) fn sql(&self) -> Option<String> {
        if self.filter.is_empty() {
            return None;
        }
        let conditions: Vec<_> = self.filter.iter().map(Condition::sql).collect();
        Some(conditions.join(" AND "))
    }

    /// The workload as pagehop runs it, on one thread.
    pub(crate) fn to_scan(&self, kind: ScanKind, location: impl Into<Location>) -> Scan {
        Scan {
            kind,
            location: location.into().as_str().to_owned(),
            columns: self.columns.clone(),
            filter: self.sql(),
            rows: self.rows.clone(),
            deletes: self.deletes.as_ref().map(serialize),
            threads: 1,
        }
    }
}

fn serialize(bitmap: &RoaringBitmap) -> Vec<u8> {
    let mut bytes = Vec::new();
    bitmap.serialize_into(&mut bytes).expect("writing to memory succeeds");
    bytes
}

/// The workloads that are filters of TPC-H queries, or such a filter beside deletes.
pub(crate) const FILTERS: [&str; 5] = ["q6", "q12", "q14", "q19", "q6dv"];

/// Every row and column.
pub(crate) fn full() -> Workload {
    Workload::new("full", "", &[])
}

/// The filter of TPC-H's query 6.
pub(crate) fn q6() -> Workload {
    let filter = [
        "l_shipdate >= 1994-01-01",
        "l_shipdate < 1995-01-01",
        "l_discount >= 0.05",
        "l_discount <= 0.07",
        "l_quantity < 24.00",
    ];
    Workload::new("q6", "l_extendedprice l_discount", &filter)
}

/// One row of `lineitem` by its primary key.
pub(crate) fn one_key() -> Workload {
    Workload::new("one key", "", &["l_orderkey = 3000003", "l_linenumber = 2"])
}

/// The adjacent rows of 1% of the orders, with all columns.
pub(crate) fn clustered_range() -> Workload {
    Workload::new("range", "", &["l_orderkey >= 2000000", "l_orderkey < 2060000"])
}

/// A hundred scattered rows, by position.
fn take(row_count: u64) -> Workload {
    let mut random = fastrand::Rng::with_seed(7);
    let mut rows: Vec<_> = (0..100).map(|_| random.u64(..row_count)).collect();
    rows.sort_unstable();
    rows.dedup();
    Workload { rows: Some(rows), ..Workload::new("take", "", &[]) }
}

/// The scans with these names, or all twelve, of one of the suite's `lineitem` files.
pub fn lineitem_for(file: &str, names: &[&str]) -> Result<Vec<Workload>> {
    let mut workloads = lineitem(ParquetFile::open(data::file(file)?)?.row_count());
    if !names.is_empty() {
        workloads.retain(|workload| names.contains(&workload.name.as_str()));
    }
    Ok(workloads)
}

fn lineitem(row_count: u64) -> Vec<Workload> {
    let q1 = "l_quantity l_extendedprice l_discount l_tax l_returnflag l_linestatus";
    let unfiltered_q1 = Workload::new("", &format!("{q1} l_shipdate"), &[]);
    let q12 = ["l_receiptdate >= 1994-01-01", "l_receiptdate < 1995-01-01", "l_shipmode = MAIL|SHIP"];
    let q19 = [
        "l_shipmode = AIR|AIR REG",
        "l_shipinstruct = DELIVER IN PERSON",
        "l_quantity >= 1.00",
        "l_quantity <= 30.00",
    ];
    vec![
        Workload::new("point", "", &["l_orderkey = 3000003"]),
        clustered_range(),
        take(row_count),
        q6(),
        Workload::new("q12", "l_orderkey l_shipdate l_commitdate l_receiptdate l_shipmode", &q12),
        Workload::new(
            "q14",
            "l_partkey l_extendedprice l_discount",
            &["l_shipdate >= 1995-09-01", "l_shipdate < 1995-10-01"],
        ),
        Workload::new("q19", "l_partkey l_quantity l_extendedprice l_discount", &q19),
        unfiltered_q1.clone().deleting("dv1", 1, row_count),
        unfiltered_q1.deleting("dv30", 30, row_count),
        q6().deleting("q6dv", 30, row_count),
        Workload::new("q1", q1, &["l_shipdate <= 1998-09-02"]),
        full(),
    ]
}

/// Scans of `lineitem` in Hive folders, whose `supplier_group` runs from 0 to 99.
pub(crate) fn partitioned() -> Vec<Workload> {
    let columns = "l_orderkey l_extendedprice l_discount supplier_group";
    vec![
        Workload::new("5% of partitions", columns, &["supplier_group < 5", "l_quantity < 24.00"]),
        Workload::new("90% of partitions", columns, &["supplier_group < 90", "l_quantity < 24.00"]),
    ]
}

/// The scans that TPC-H queries make of the other large tables, each with its table.
pub(crate) fn other_tables() -> Vec<(&'static str, Workload)> {
    let q16 = ["p_size = 49|14|23|45|19|3|36|9", "p_brand != Brand#45"];
    let q10 = "c_custkey c_name c_address c_nationkey c_phone c_acctbal c_comment";
    vec![
        (
            "orders",
            Workload::new(
                "q3",
                "o_orderkey o_custkey o_orderdate o_shippriority",
                &["o_orderdate < 1995-03-15"],
            ),
        ),
        (
            "orders",
            Workload::new(
                "q4",
                "o_orderkey o_orderpriority",
                &["o_orderdate >= 1993-07-01", "o_orderdate < 1993-10-01"],
            ),
        ),
        ("orders", Workload::new("q13", "o_orderkey o_custkey o_comment", &[])),
        ("orders", Workload::new("q21", "o_orderkey", &["o_orderstatus = F"])),
        ("part", Workload::new("q8", "p_partkey", &["p_type = ECONOMY ANODIZED STEEL"])),
        ("part", Workload::new("q16", "p_partkey p_brand p_type p_size", &q16)),
        ("part", Workload::new("q20", "p_partkey", &["p_name >= forest", "p_name < foresu"])),
        ("customer", Workload::new("q3", "c_custkey", &["c_mktsegment = BUILDING"])),
        ("customer", Workload::new("q10", q10, &[])),
        ("customer", Workload::new("q22", "c_custkey c_phone c_acctbal", &["c_acctbal > 0.00"])),
    ]
}

/// From 0.001% to 100% of `lineitem` at scale factor 1, in one stretch and scattered.
pub(crate) fn sweep() -> Vec<(&'static str, Workload)> {
    let keys = [("clustered", "l_orderkey", 6_000_000.0), ("scattered", "l_partkey", 200_000.0)];
    let mut workloads = Vec::new();
    for (kind, key, greatest) in keys {
        for percent in [0.001, 0.01, 0.1, 1.0, 10.0, 50.0, 90.0, 100.0] {
            let name = format!("{kind} {percent}%");
            let condition = format!("{key} <= {}", f64::round(greatest * percent / 100.0));
            let workload = Workload::new(&name, "l_extendedprice l_shipdate l_shipmode", &[&condition]);
            workloads.push(("lineitem", workload));
        }
    }
    workloads
}

/// Scans of the synthetic tables, each with its table.
pub(crate) fn shapes() -> Vec<(&'static str, Workload)> {
    vec![
        ("nulls", full()),
        (
            "nulls",
            Workload::new(
                "filter 2%",
                "",
                &["code < 30", "label = label 1|label 2|label 3|label 4|label 5|label 6|label 7"],
            ),
        ),
        ("nulls", Workload::new("filter 40%", "", &["code < 500"])),
        ("encodings", full()),
        ("encodings", Workload::new("filter 2%", "", &["code < 25"])),
        ("list", full()),
        ("list", Workload::new("filter 2%", "", &["code < 20"])),
        ("wide", Workload::new("3 columns", "c1 c500 c999", &["c7 < 20"])),
        ("wide", Workload::new("one row", "", &["c0 = 31234"])),
        ("wide", full()),
    ]
}

/// Each column of the text table whole, and all of them under a filter.
pub(crate) fn text() -> Vec<Workload> {
    vec![
        Workload::new("URLs", "url", &[]),
        Workload::new("JSON", "json", &[]),
        Workload::new("log lines", "line", &[]),
        Workload::new("filter 2%", "", &["code < 20"]),
    ]
}
