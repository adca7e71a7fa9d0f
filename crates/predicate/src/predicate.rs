//! Predicates as users write them, and how they print as SQL.

use std::{fmt, ops};

use serde::{Deserialize, Serialize};

use crate::Literal;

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
}

impl Predicate {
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

/// How a column relates to a literal.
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

    /// `self IS NULL`
    pub fn is_null(self) -> Predicate {
        Predicate::IsNull(self)
    }

    /// `self LIKE 'prefix%'`
    pub fn starts_with(self, prefix: impl Into<String>) -> Predicate {
        Predicate::StartsWith(self, prefix.into())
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
        }
    }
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
