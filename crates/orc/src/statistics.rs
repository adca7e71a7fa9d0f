//! What can be believed of the statistics of a stripe or a row group.

use arrow_array::types::Decimal128Type;
use arrow_cast::parse::parse_decimal;
use arrow_schema::DataType;
use orc_rust::proto::{self, r#type::Kind};
use pagehop_predicate::{Bounds, Key};

use crate::schema::ReadColumn;
use crate::time::{FIRST_GREGORIAN_DAY, SECONDS_PER_DAY, ticks_per_second};

/// Which program wrote a file, and which of the known bugs it had been cured of.
#[derive(Clone, Copy)]
pub(crate) struct Writer {
    pub(crate) id: u32,
    pub(crate) version: u32,
}

impl Writer {
    const JAVA: u32 = 0;
    const CPP: u32 = 1;
    /// Before this version, bounds of strings and of whole stripes were wrong (HIVE-8732).
    const SOUND_BOUNDS: u32 = 1;
    /// Before this one, Java's bounds of short decimals were (ORC-517).
    const SOUND_DECIMALS: u32 = 7;

    fn has_sound_decimals(self) -> bool {
        self.id != Self::JAVA || self.version >= Self::SOUND_DECIMALS
    }

    /// Others do not say in which zone their bounds of timestamps are.
    fn has_sound_timestamps(self) -> bool {
        matches!(self.id, Self::JAVA | Self::CPP)
    }
}

/// What decides how far statistics describe the values that are read.
#[derive(Clone, Copy)]
pub(crate) struct StatisticsContext {
    pub(crate) writer: Writer,
    /// Whether the timestamps are known to have been written in UTC.
    pub(crate) is_utc: bool,
    pub(crate) changes_calendar: bool,
}

impl StatisticsContext {
    /// The bounds of `column` in so many `rows`. It must not be within a list or map.
    pub(crate) fn bounds(
        self,
        column: &ReadColumn,
        statistics: Option<&proto::ColumnStatistics>,
        rows: u64,
    ) -> Bounds {
        let unknown = Bounds { may_hold_nan: column.data_type.is_floating(), ..Bounds::UNKNOWN };
        let Some(statistics) = statistics.filter(|_| self.writer.version >= Writer::SOUND_BOUNDS) else {
            return unknown;
        };
        let Some(values) = statistics.number_of_values.filter(|&values| values <= rows) else {
            return unknown;
        };
        // With neither values nor nulls, they may never have been gathered.
        if values == 0 && !statistics.has_null() {
            return unknown;
        }
        let (min, max) = self.range(column, statistics, values).unwrap_or_default();
        Bounds {
            // The flag leaves out the rows in which a struct above the column is null.
            may_hold_null: values < rows || statistics.has_null(),
            may_hold_value: values > 0 || min.is_some(),
            may_hold_nan: unknown.may_hold_nan && values > 0 && min.is_none(),
            min,
            max,
        }
    }

    fn range(
        self,
        column: &ReadColumn,
        statistics: &proto::ColumnStatistics,
        values: u64,
    ) -> Option<(Option<Key>, Option<Key>)> {
        let (min, max) = match (column.kind, &column.data_type) {
            (Kind::Boolean, _) if values > 0 => {
                let &trues = statistics.bucket_statistics.as_ref()?.count.first()?;
                (Key::int(trues == values), Key::int(trues > 0))
            }
            (Kind::Byte | Kind::Short | Kind::Int | Kind::Long, _) => {
                let integers = statistics.int_statistics.as_ref()?;
                (Key::int(integers.minimum?), Key::int(integers.maximum?))
            }
            (Kind::Float | Kind::Double, _) => float_range(statistics.double_statistics.as_ref()?)?,
            (Kind::Decimal, &DataType::Decimal128(_, scale)) if self.writer.has_sound_decimals() => {
                let decimals = statistics.decimal_statistics.as_ref()?;
                let unscaled =
                    |text: &str| parse_decimal::<Decimal128Type>(text, 38, scale).ok().map(Key::int);
                (unscaled(decimals.minimum.as_ref()?)?, unscaled(decimals.maximum.as_ref()?)?)
            }
            (Kind::Date, _) => {
                let dates = statistics.date_statistics.as_ref()?;
                let first = dates.minimum.filter(|&day| self.keeps_day(day.into()))?;
                (Key::int(first), Key::int(dates.maximum?))
            }
            (_, &DataType::Timestamp(unit, _)) if self.writer.has_sound_timestamps() => {
                let (first, last) = self.seconds(statistics.timestamp_statistics.as_ref()?)?;
                let ticks = |seconds| Key::int(i128::from(seconds) * i128::from(ticks_per_second(unit)));
                (ticks(first), ticks(last))
            }
            (Kind::String | Kind::Varchar | Kind::Char, _) => {
                return Some(text_range(statistics.string_statistics.as_ref()?, column.kind == Kind::Char));
            }
            _ => return None,
        };
        Some((Some(min), Some(max)))
    }

    /// Whether this day and all later ones are read as they are stored.
    fn keeps_day(self, day: i64) -> bool {
        !self.changes_calendar || day >= FIRST_GREGORIAN_DAY
    }

    /// The bounds are in milliseconds, and a value in the last second before 1970 is read a second late. Outside UTC,
    /// writers convert them in other ways than readers convert the values, and no two offsets differ by two days.
    fn seconds(self, timestamps: &proto::TimestampStatistics) -> Option<(i64, i64)> {
        let margin = if self.is_utc { 2 } else { 2 * SECONDS_PER_DAY };
        let first = timestamps.minimum_utc?.div_euclid(1000) - margin;
        let last = timestamps.maximum_utc?.div_euclid(1000) + margin;
        self.keeps_day(first.div_euclid(SECONDS_PER_DAY)).then_some((first, last))
    }
}

/// A NaN is left out of the bounds or spoils them, depending on where it comes. Only the sum shows that there is none.
fn float_range(floats: &proto::DoubleStatistics) -> Option<(Key, Key)> {
    let numbers = [floats.minimum?, floats.maximum?, floats.sum?];
    let has_nan = numbers.iter().any(|number| number.is_nan());
    (!has_nan).then(|| (Key::float(numbers[0]), Key::float(numbers[1])))
}

/// Of a long string only a prefix is kept, which is a lower bound too. The upper bound made from one is not used.
fn text_range(texts: &proto::StringStatistics, is_padded: bool) -> (Option<Key>, Option<Key>) {
    let min = texts.minimum.as_ref().or(texts.lower_bound.as_ref()).map(|text| {
        // Without its padding, a value may come before one that has a control character in the same place.
        let kept = text.bytes().take_while(|&byte| !is_padded || byte > b' ');
        Key::Bytes(kept.collect())
    });
    (min, texts.maximum.clone().map(|text| Key::Bytes(text.into_bytes())))
}

#[cfg(test)]
mod tests {
    use arrow_schema::TimeUnit;

    use super::*;

    const RECENT: StatisticsContext = StatisticsContext {
        writer: Writer { id: Writer::JAVA, version: 9 },
        is_utc: true,
        changes_calendar: false,
    };

    fn bounds(
        context: StatisticsContext,
        kind: Kind,
        data_type: DataType,
        statistics: proto::ColumnStatistics,
    ) -> Bounds {
        let column = ReadColumn { id: 1, kind, data_type, children: Vec::new() };
        context.bounds(
            &column,
            Some(&proto::ColumnStatistics { number_of_values: Some(10), ..statistics }),
            10,
        )
    }

    #[test]
    fn floats_have_bounds_only_where_the_sum_rules_out_a_nan() {
        for (sum, is_believed) in [(Some(3.0), true), (Some(f64::NAN), false), (None, false)] {
            let floats = proto::DoubleStatistics { minimum: Some(1.0), maximum: Some(2.0), sum };
            let statistics =
                proto::ColumnStatistics { double_statistics: Some(floats), ..Default::default() };
            let bounds = bounds(RECENT, Kind::Double, DataType::Float64, statistics);
            assert_eq!((bounds.max.is_some(), bounds.may_hold_nan), (is_believed, !is_believed));
        }
    }

    #[test]
    fn padded_and_truncated_text_stays_within_its_bounds() {
        let padded = proto::StringStatistics { minimum: Some("a\t ".to_owned()), ..Default::default() };
        assert_eq!(text_range(&padded, true), (Some(Key::Bytes(b"a".to_vec())), None));
        let truncated = proto::StringStatistics {
            lower_bound: Some("a b".to_owned()),
            upper_bound: Some("c".to_owned()),
            ..Default::default()
        };
        assert_eq!(text_range(&truncated, false), (Some(Key::Bytes(b"a b".to_vec())), None));
    }

    #[test]
    fn old_writers_are_not_believed() {
        let text = |text: &str| Some(text.to_owned());
        let decimals = proto::DecimalStatistics { minimum: text("-1.5"), maximum: text("20"), sum: None };
        let statistics = proto::ColumnStatistics { decimal_statistics: Some(decimals), ..Default::default() };
        let of_version = |version| {
            let context = StatisticsContext { writer: Writer { id: Writer::JAVA, version }, ..RECENT };
            bounds(context, Kind::Decimal, DataType::Decimal128(9, 2), statistics.clone())
        };
        assert_eq!((of_version(7).min, of_version(7).max), (Some(Key::int(-150)), Some(Key::int(2000))));
        assert_eq!((of_version(6).min, of_version(6).may_hold_null), (None, false));
        assert_eq!(of_version(0), Bounds::UNKNOWN);
    }

    #[test]
    fn timestamps_from_another_zone_or_calendar_get_wider_bounds() {
        let least = |context, millis| {
            let timestamps = proto::TimestampStatistics {
                minimum_utc: Some(millis),
                maximum_utc: Some(0),
                ..Default::default()
            };
            let statistics =
                proto::ColumnStatistics { timestamp_statistics: Some(timestamps), ..Default::default() };
            bounds(context, Kind::Timestamp, DataType::Timestamp(TimeUnit::Second, None), statistics).min
        };
        assert_eq!(least(RECENT, 0), Some(Key::int(-2)));
        assert_eq!(
            least(StatisticsContext { is_utc: false, ..RECENT }, 0),
            Some(Key::int(-2 * SECONDS_PER_DAY))
        );
        assert_eq!(least(StatisticsContext { changes_calendar: true, ..RECENT }, -20_000_000_000_000), None);
    }
}
