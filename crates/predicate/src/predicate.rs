//! Predicates as users write them, and how they print as SQL.

use std::{fmt, ops};

use arrow_array::Array;
use serde::{Deserialize, Serialize};

use crate::evaluate::literals_of;
use crate::{Literal, RowFilter};

/// Up to so many tuples are tested one by one, which lets statistics and partitions judge each.
const MAX_EXPANDED_TUPLES: usize = 16;

/// A condition on rows. A row is kept only when the condition is true, not false or unknown.
///
/// ```
/// use pagehop_predicate::col;
///
/// let cheap_by_air = col("mode").is_in(["AIR", "AIR REG"]).and(!col("price").gt(100));
/// assert_eq!(cheap_by_air.to_string(), r#"("mode" IN ('AIR', 'AIR REG') AND NOT "price" > 100)"#);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Predicate {
    /// All of these hold. With none, it is true.
    And(Vec<Predicate>),
    /// One of these holds. With none, it is false.
    Or(Vec<Predicate>),
    /// The negation; unknown stays unknown.
    Not(Box<Predicate>),
    /// `column <comparison> literal`.
    Compare(Column, Comparison, Literal),
    /// `column IN (literals)`.
    In(Column, Vec<Literal>),
    /// `column IS NULL`.
    IsNull(Column),
    /// `column LIKE 'prefix%'`, with the prefix taken literally.
    StartsWith(Column, String),
    /// `column LIKE pattern ESCAPE '\'`.
    Like(Column, String),
    /// The same in any case.
    ILike(Column, String),
    /// `column <comparison> column`.
    CompareColumns(Column, Comparison, Column),
    /// `(columns) IN (tuples)`. [`Predicate::in_tuples`] makes a form of it that skips more.
    InTuples(Vec<Column>, Vec<Vec<Literal>>),
    /// Neither true nor false, as `NULL = 1` is.
    Unknown,
    /// The caller's own test. It cannot be serialised, and prints as no SQL.
    #[serde(skip)]
    RowFilter(RowFilter),
}

impl Predicate {
    /// `(columns) IN (tuples)`. Each tuple has a literal for each column.
    pub fn in_tuples(columns: Vec<Column>, tuples: Vec<Vec<Literal>>) -> Self {
        if columns.is_empty() || tuples.iter().any(|tuple| tuple.len() != columns.len()) {
            // Binding it tells what is wrong.
            return Self::InTuples(columns, tuples);
        }
        if tuples.len() <= MAX_EXPANDED_TUPLES {
            return Self::Or(tuples.iter().map(|tuple| Self::equals_tuple(&columns, tuple)).collect());
        }
        // Each column's own list follows from the tuples, and is what pages can be skipped by.
        let mut parts = Vec::new();
        for (position, column) in columns.iter().enumerate() {
            parts.push(column.clone().is_in(tuples.iter().map(|tuple| tuple[position].clone())));
        }
        parts.push(Self::InTuples(columns, tuples));
        Self::And(parts)
    }

    pub(crate) fn equals_tuple(columns: &[Column], tuple: &[Literal]) -> Self {
        let equals = |(column, literal): (&Column, &Literal)| column.clone().eq(literal.clone());
        Self::And(columns.iter().zip(tuple).map(equals).collect())
    }

    /// The columns that it tests, each as often as it does.
    pub fn columns(&self) -> Vec<&Column> {
        let mut columns = Vec::new();
        let mut unvisited = vec![self];
        while let Some(part) = unvisited.pop() {
            match part {
                Self::And(parts) | Self::Or(parts) => unvisited.extend(parts.iter().rev()),
                Self::Not(inner) => unvisited.push(inner),
                Self::Compare(column, ..)
                | Self::In(column, _)
                | Self::IsNull(column)
                | Self::StartsWith(column, _)
                | Self::Like(column, _)
                | Self::ILike(column, _) => columns.push(column),
                Self::CompareColumns(left, _, right) => columns.extend([left, right]),
                Self::InTuples(tested, _) => columns.extend(tested),
                Self::RowFilter(filter) => columns.extend(filter.columns()),
                Self::Unknown => {}
            }
        }
        columns
    }

    /// Both this and `other`.
    pub fn and(self, other: Self) -> Self {
        let mut parts = if let Self::And(parts) = self { parts } else { vec![self] };
        parts.push(other);
        Self::And(parts)
    }

    /// This or `other`.
    pub fn or(self, other: Self) -> Self {
        let mut parts = if let Self::Or(parts) = self { parts } else { vec![self] };
        parts.push(other);
        Self::Or(parts)
    }
}

impl ops::Not for Predicate {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}

/// How a column relates to a literal or to another column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    /// `=`
    Eq,
    /// `!=`
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
}

impl Comparison {
    /// Whether it is true of two values in this order.
    #[cfg(feature = "sql")]
    pub(crate) fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::NotEq => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::LtEq => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::GtEq => order.is_ge(),
        }
    }

    /// The comparison that is true where this one is false.
    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
        }
    }
}

/// A top-level column, or a field within structs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column(Vec<String>);

/// The top-level column with exactly this name. See [`Column::field`] for what is inside it.
pub fn col(name: impl Into<String>) -> Column {
    Column(vec![name.into()])
}

macro_rules! comparisons {
    ($($name:ident $comparison:ident $doc:literal),+) => {$(
        #[doc = $doc]
        pub fn $name(self, literal: impl Into<Literal>) -> Predicate {
            Predicate::Compare(self, Comparison::$comparison, literal.into())
        }
    )+};
}

impl Column {
    /// A field of this struct column.
    pub fn field(mut self, name: impl Into<String>) -> Self {
        self.0.push(name.into());
        self
    }

    /// The names from the top-level column down.
    pub fn path(&self) -> &[String] {
        &self.0
    }

    comparisons!(
        eq Eq "`self = literal`",
        not_eq NotEq "`self != literal`",
        lt Lt "`self < literal`",
        lt_eq LtEq "`self <= literal`",
        gt Gt "`self > literal`",
        gt_eq GtEq "`self >= literal`"
    );

    /// `self BETWEEN low AND high`, both ends included.
    pub fn between(self, low: impl Into<Literal>, high: impl Into<Literal>) -> Predicate {
        self.clone().gt_eq(low).and(self.lt_eq(high))
    }

    /// `self IN (literals)`
    pub fn is_in(self, literals: impl IntoIterator<Item: Into<Literal>>) -> Predicate {
        Predicate::In(self, literals.into_iter().map(Into::into).collect())
    }

    /// `self IN (keys)`, for the keys of a join. Nulls among them are left out.
    pub fn is_in_array(self, keys: &dyn Array) -> pagehop_base::Result<Predicate> {
        Ok(Predicate::In(self, literals_of(keys)?))
    }

    /// `self IS NULL`
    pub fn is_null(self) -> Predicate {
        Predicate::IsNull(self)
    }

    /// `self LIKE 'prefix%'`
    pub fn starts_with(self, prefix: impl Into<String>) -> Predicate {
        Predicate::StartsWith(self, prefix.into())
    }

    /// `self LIKE pattern`, in which `%` stands for any text, `_` for any character, and a backslash makes the
    /// next character stand for itself.
    pub fn like(self, pattern: impl Into<String>) -> Predicate {
        Predicate::Like(self, pattern.into())
    }

    /// As [`like`](Self::like), in any case.
    pub fn ilike(self, pattern: impl Into<String>) -> Predicate {
        Predicate::ILike(self, pattern.into())
    }

    /// `self <comparison> other`
    pub fn compare(self, comparison: Comparison, other: Column) -> Predicate {
        Predicate::CompareColumns(self, comparison, other)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        join(f, self.0.iter().map(|name| format!("\"{}\"", name.replace('"', "\"\""))), ".")
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eq => "=",
            Self::NotEq => "!=",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
        })
    }
}

/// The predicate as SQL.
impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::And(parts) if parts.is_empty() => f.write_str("TRUE"),
            Self::Or(parts) if parts.is_empty() => f.write_str("FALSE"),
            Self::And(parts) => parenthesise(f, parts, " AND "),
            Self::Or(parts) => parenthesise(f, parts, " OR "),
            Self::Not(inner) => write!(f, "NOT {inner}"),
            Self::Compare(column, comparison, literal) => {
                write!(f, "{column} {comparison} {literal}")
            }
            Self::In(column, literals) => {
                write!(f, "{column} IN ")?;
                parenthesise(f, literals, ", ")
            }
            Self::IsNull(column) => write!(f, "{column} IS NULL"),
            Self::StartsWith(column, prefix) => {
                let escaped = prefix.replace('!', "!!").replace('%', "!%").replace('_', "!_");
                let escape = if escaped == *prefix { "" } else { " ESCAPE '!'" };
                write!(f, "{column} LIKE {}{escape}", Literal::Text(escaped + "%"))
            }
            Self::Like(column, pattern) => write_like(f, column, "LIKE", pattern),
            Self::ILike(column, pattern) => write_like(f, column, "ILIKE", pattern),
            Self::CompareColumns(left, comparison, right) => write!(f, "{left} {comparison} {right}"),
            Self::InTuples(columns, tuples) => {
                parenthesise(f, columns, ", ")?;
                f.write_str(" IN (")?;
                join(
                    f,
                    tuples.iter().map(|tuple| fmt::from_fn(move |f| parenthesise(f, tuple, ", "))),
                    ", ",
                )?;
                f.write_str(")")
            }
            Self::Unknown => f.write_str("NULL"),
            Self::RowFilter(filter) => write!(f, "{filter}"),
        }
    }
}

fn write_like(f: &mut fmt::Formatter<'_>, column: &Column, operator: &str, pattern: &str) -> fmt::Result {
    let escape = if pattern.contains('\\') { r" ESCAPE '\'" } else { "" };
    // SQL lets no pattern end in a lone escape.
    let ends_in_escape = (pattern.len() - pattern.trim_end_matches('\\').len()) % 2 == 1;
    let ending = if ends_in_escape { r"\" } else { "" };
    write!(f, "{column} {operator} {}{escape}", Literal::Text(format!("{pattern}{ending}")))
}

fn parenthesise(f: &mut fmt::Formatter<'_>, items: &[impl fmt::Display], by: &str) -> fmt::Result {
    f.write_str("(")?;
    join(f, items.iter(), by)?;
    f.write_str(")")
}

fn join(f: &mut fmt::Formatter<'_>, items: impl Iterator<Item: fmt::Display>, by: &str) -> fmt::Result {
    for (index, item) in items.enumerate() {
        if index > 0 {
            f.write_str(by)?;
        }
        write!(f, "{item}")?;
    }
    Ok(())
}
