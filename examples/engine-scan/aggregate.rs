//! A count and a sum for each group. It stands in for an engine's own operator, and is plain rather than fast.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result, bail};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use pagehop::arrow_array::cast::AsArray;
use pagehop::arrow_array::types::{Decimal128Type, DecimalType};
use pagehop::arrow_array::{Array, RecordBatch};
use pagehop::arrow_schema::{DataType, Schema};

const PRECISION: u8 = Decimal128Type::MAX_PRECISION;

#[derive(Clone)]
pub(crate) struct Aggregate {
    key_column: usize,
    value_column: usize,
    /// The digits of a sum that come after its point. Sums are exact, so the order of the splits does not matter.
    scale: i8,
    /// By the key's text, or `None` for null.
    groups: BTreeMap<Option<String>, Group>,
}

#[derive(Clone, Default)]
struct Group {
    rows: u64,
    /// `None` as long as all values were null, as in SQL.
    sum: Option<i128>,
}

impl Aggregate {
    pub(crate) fn new(schema: &Schema, key_name: &str, value_name: &str) -> Result<Self> {
        let key_column = schema.index_of(key_name)?;
        let value_column = schema.index_of(value_name)?;
        let scale = match schema.field(value_column).data_type() {
            DataType::Decimal128(_, scale) => *scale,
            integer if integer.is_integer() => 0,
            other => bail!("only integers and decimals can be summed, and {value_name} is {other}"),
        };
        Ok(Self { key_column, value_column, scale, groups: BTreeMap::new() })
    }

    pub(crate) fn add_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let keys = batch.column(self.key_column);
        let values = cast(batch.column(self.value_column), &DataType::Decimal128(PRECISION, self.scale))?;
        for (row, value) in values.as_primitive::<Decimal128Type>().iter().enumerate() {
            let key = if keys.is_null(row) { None } else { Some(array_value_to_string(keys, row)?) };
            self.groups.entry(key).or_default().add(&Group { rows: 1, sum: value })?;
        }
        Ok(())
    }

    /// Adds what another worker has found.
    pub(crate) fn merge(&mut self, other: Self) -> Result<()> {
        for (key, group) in other.groups {
            self.groups.entry(key).or_default().add(&group)?;
        }
        Ok(())
    }

    /// Writes a line for each group: its key, its count and its sum, separated by tabs.
    pub(crate) fn write_to(&self, out: &mut impl Write) -> Result<()> {
        for (key, group) in &self.groups {
            let key = key.as_deref().unwrap_or("NULL");
            let sum = match group.sum {
                Some(sum) => Decimal128Type::format_decimal(sum, PRECISION, self.scale),
                None => "NULL".to_owned(),
            };
            writeln!(out, "{key}\t{}\t{sum}", group.rows)?;
        }
        Ok(())
    }
}

impl Group {
    fn add(&mut self, other: &Self) -> Result<()> {
        self.rows += other.rows;
        if let Some(value) = other.sum {
            let sum = self.sum.unwrap_or(0).checked_add(value);
            let sum = sum.filter(|&sum| Decimal128Type::is_valid_decimal_precision(sum, PRECISION));
            self.sum = Some(sum.with_context(|| format!("a sum has more than {PRECISION} digits"))?);
        }
        Ok(())
    }
}
