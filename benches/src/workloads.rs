//! The scans that are timed.

use pagehop::roaring::RoaringBitmap;
use serde::Serialize;

/// A scan, in terms that every contender can follow.
#[derive(Clone, Default, Serialize)]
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

impl Workload {
    /// Each condition is `column operator value`, where `a|b` stands for either value.
    pub fn new(name: &str, columns: &str, filter: &[&str]) -> Self {
        let condition = |text: &&str| {
            let [column, operator, values] = text.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                panic!("not a condition: {text}")
            };
            Condition {
                column: column.into(),
                operator: operator.into(),
                values: values.split('|').map(Into::into).collect(),
            }
        };
        let columns = columns.split_whitespace().map(Into::into).collect();
        Self { name: name.into(), columns, filter: filter.iter().map(condition).collect(), ..Self::default() }
    }

    fn deleting(self, percent: u8, rows: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(percent.into());
        Self { deletes: Some((0..rows as u32).filter(|_| random.u8(..100) < percent).collect()), ..self }
    }

    /// The filter as SQL, if there is one. Whatever is not a number is quoted.
    pub(crate) fn sql(&self) -> Option<String> {
        let literal =
            |value: &String| if value.parse::<f64>().is_ok() { value.clone() } else { format!("'{value}'") };
        let conditions = self.filter.iter().map(|Condition { column, operator, values }| match &values[..] {
            [value] => format!("{column} {operator} {}", literal(value)),
            _ => format!("{column} IN ({})", values.iter().map(literal).collect::<Vec<_>>().join(", ")),
        });
        conditions.reduce(|all, next| all + " AND " + &next)
    }
}

/// The workloads that are filters of TPC-H queries, or such a filter beside deletes.
pub const FILTERS: [&str; 5] = ["q6", "q12", "q14", "q19", "q6dv"];

/// The twelve scans of a `lineitem` table with so many rows.
pub fn lineitem(rows: u64) -> Vec<Workload> {
    let q1 = "l_quantity l_extendedprice l_discount l_tax l_returnflag l_linestatus";
    let q6 = [
        "l_shipdate >= 1994-01-01",
        "l_shipdate < 1995-01-01",
        "l_discount >= 0.05",
        "l_discount <= 0.07",
        "l_quantity < 24.00",
    ];
    let q12 = ["l_receiptdate >= 1994-01-01", "l_receiptdate < 1995-01-01", "l_shipmode = MAIL|SHIP"];
    let q19 = [
        "l_shipmode = AIR|AIR REG",
        "l_shipinstruct = DELIVER IN PERSON",
        "l_quantity >= 1.00",
        "l_quantity <= 30.00",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut scattered: Vec<_> = (0..100).map(|_| random.u64(..rows)).collect();
    scattered.sort_unstable();
    scattered.dedup();
    vec![
        Workload::new("point", "", &["l_orderkey = 3000003"]),
        Workload::new("range", "", &["l_orderkey >= 2000000", "l_orderkey < 2060000"]),
        Workload { rows: Some(scattered), ..Workload::new("take", "", &[]) },
        Workload::new("q6", "l_extendedprice l_discount", &q6),
        Workload::new("q12", "l_orderkey l_shipdate l_commitdate l_receiptdate l_shipmode", &q12),
        Workload::new(
            "q14",
            "l_partkey l_extendedprice l_discount",
            &["l_shipdate >= 1995-09-01", "l_shipdate < 1995-10-01"],
        ),
        Workload::new("q19", "l_partkey l_quantity l_extendedprice l_discount", &q19),
        Workload::new("dv1", &format!("{q1} l_shipdate"), &[]).deleting(1, rows),
        Workload::new("dv30", &format!("{q1} l_shipdate"), &[]).deleting(30, rows),
        Workload::new("q6dv", "l_extendedprice l_discount", &q6).deleting(30, rows),
        Workload::new("q1", q1, &["l_shipdate <= 1998-09-02"]),
        Workload::new("full", "", &[]),
    ]
}

/// The scans that TPC-H queries make of the other large tables, each with its table.
pub fn other_tables() -> Vec<(&'static str, Workload)> {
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
pub fn sweep() -> Vec<Workload> {
    let keys = [("clustered", "l_orderkey", 6_000_000.0), ("scattered", "l_partkey", 200_000.0)];
    let at = |(kind, key, greatest): (&str, &str, f64), percent: f64| {
        let condition = format!("{key} <= {}", (greatest * percent / 100.0).round());
        Workload::new(&format!("{kind} {percent}%"), "l_extendedprice l_shipdate l_shipmode", &[&condition])
    };
    keys.into_iter()
        .flat_map(|key| [0.001, 0.01, 0.1, 1.0, 10.0, 50.0, 90.0, 100.0].map(|percent| at(key, percent)))
        .collect()
}

/// Scans of the synthetic tables, each with its table.
pub fn shapes() -> Vec<(&'static str, Workload)> {
    vec![
        ("nulls", Workload::new("full", "", &[])),
        (
            "nulls",
            Workload::new(
                "filter 2%",
                "",
                &["code < 30", "label = label 1|label 2|label 3|label 4|label 5|label 6|label 7"],
            ),
        ),
        ("nulls", Workload::new("filter 40%", "", &["code < 500"])),
        ("encodings", Workload::new("full", "", &[])),
        ("encodings", Workload::new("filter 2%", "", &["code < 25"])),
        ("list", Workload::new("full", "", &[])),
        ("list", Workload::new("filter 2%", "", &["code < 20"])),
        ("wide", Workload::new("3 columns", "c1 c500 c999", &["c7 < 20"])),
        ("wide", Workload::new("one row", "", &["c0 = 31234"])),
        ("wide", Workload::new("full", "", &[])),
    ]
}
