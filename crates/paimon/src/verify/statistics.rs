//! What a column really holds, against what a manifest's statistics say of it.

use pagehop_paimon_format::{Stats, Type, TypeKind, Value};

/// A finding quotes no more of a text than this.
const SHOWN_BYTES_MAX: usize = 40;

/// The true statistics of a column.
#[derive(Clone, Default)]
pub(super) struct Summary {
    pub(super) min: Option<Value>,
    pub(super) max: Option<Value>,
    pub(super) null_count: u64,
}

/// How much a stated number of nulls claims.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NullCount {
    Exact,
    /// Only whether there may be any.
    ZeroOrNot,
}

impl Summary {
    pub(super) fn add(&mut self, value: Option<&Value>) {
        let Some(value) = value else {
            self.null_count += 1;
            return;
        };
        if self.min.as_ref().is_none_or(|min| value < min) {
            self.min = Some(value.clone());
        }
        if self.max.as_ref().is_none_or(|max| value > max) {
            self.max = Some(value.clone());
        }
    }

    /// What is false in the statistics at `position`. Each goes on a sentence whose subject is the statistics.
    pub(super) fn faults(&self, stats: &Stats, position: usize, ty: &Type, nulls: NullCount) -> Vec<String> {
        let mut faults = Vec::new();
        if let Some(fault) = self.false_null_count(stats, position, nulls) {
            faults.push(fault);
        }
        faults.extend(self.false_bounds(stats, position, ty));
        faults
    }

    pub(super) fn false_null_count(
        &self,
        stats: &Stats,
        position: usize,
        nulls: NullCount,
    ) -> Option<String> {
        let stated = stats.null_counts.get(position)?;
        let is_false = stated != self.null_count && (nulls == NullCount::Exact || stated == 0);
        is_false.then(|| format!("count {stated} nulls, but there are {}", self.null_count))
    }

    pub(super) fn false_bounds(&self, stats: &Stats, position: usize, ty: &Type) -> Vec<String> {
        let mut faults = Vec::new();
        let (stated_min, stated_max) = match (stats.min.value(position, ty), stats.max.value(position, ty)) {
            (Ok(min), Ok(max)) => (min, max),
            (Err(error), _) | (_, Err(error)) => {
                faults.push(format!("cannot be decoded: {error}"));
                return faults;
            }
        };
        let (Some(min), Some(max)) = (&self.min, &self.max) else { return faults };
        // Java leaves every row group that holds a NaN out of its bounds. NaN is the greatest value.
        if matches!(max, Value::Float(max) if max.is_nan()) {
            return faults;
        }
        // Keys are compared, since to them both zeros are equal.
        if let Some(stated) = stated_min
            && stated.key() > min.key()
        {
            faults.push(format!("give the minimum {}, but there is {}", shown(&stated), shown(min)));
        }
        if let Some(stated) = stated_max
            && stated.key() < in_microseconds(max, ty).key()
        {
            faults.push(format!("give the maximum {}, but there is {}", shown(&stated), shown(max)));
        }
        faults
    }
}

/// Drops a timestamp's nanoseconds, as the Python writer does in its bounds. Scans allow for that.
fn in_microseconds(value: &Value, ty: &Type) -> Value {
    match (value, &ty.kind) {
        (Value::Int(nanos), TypeKind::Timestamp { precision: 7.., .. }) => {
            Value::Int(nanos - nanos.rem_euclid(1000))
        }
        _ => value.clone(),
    }
}

/// A value as it is stored, so a date is a number of days.
pub(super) fn shown(value: &Value) -> String {
    match value {
        Value::Boolean(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Float(value) => format!("{value:?}"),
        Value::Bytes(bytes) if bytes.len() > SHOWN_BYTES_MAX => {
            format!("{:?}...", String::from_utf8_lossy(&bytes[..SHOWN_BYTES_MAX]))
        }
        Value::Bytes(bytes) => format!("{:?}", String::from_utf8_lossy(bytes)),
    }
}
