//! Predicates from SQL text, by recursive descent over this grammar:
//!
//! ```text
//! disjunction = conjunction { OR conjunction }
//! conjunction = term { AND term }
//! term        = NOT term | "(" disjunction ")" | condition
//! condition   = TRUE | FALSE | column
//!             | literal comparison column
//!             | column comparison literal
//!             | column IS [NOT] (NULL | TRUE | FALSE)
//!             | column [NOT] IN "(" [literal { "," literal }] ")"
//!             | column [NOT] BETWEEN literal AND literal
//!             | column [NOT] LIKE string [ESCAPE string]
//! column      = name { "." name }
//! ```
//!
//! Chains of `AND` and `OR` are read in loops, so only parentheses and `NOT` take stack.

mod tokens;

use std::str::FromStr;

use self::tokens::{Kind, Token, line_and_column, tokenize};
use crate::literal::parse_hex;
use crate::{Column, Comparison, Literal, MAX_DEPTH, Predicate, PredicateError, col};

type Result<T> = std::result::Result<T, PredicateError>;

const COMPARISONS: [(&str, Comparison); 8] = [
    ("=", Comparison::Eq),
    ("==", Comparison::Eq),
    ("<>", Comparison::NotEq),
    ("!=", Comparison::NotEq),
    ("<", Comparison::Lt),
    ("<=", Comparison::LtEq),
    (">", Comparison::Gt),
    (">=", Comparison::GtEq),
];

/// Parses the body of a `WHERE` clause.
impl FromStr for Predicate {
    type Err = PredicateError;

    fn from_str(sql: &str) -> Result<Self> {
        let mut parser = Parser { sql, tokens: tokenize(sql)?, position: 0 };
        let predicate = parser.disjunction(0)?;
        if parser.peek().kind != Kind::End {
            return Err(parser.unexpected("AND, OR or the end"));
        }
        Ok(predicate)
    }
}

struct Parser<'a> {
    sql: &'a str,
    tokens: Vec<Token<'a>>,
    /// The index of the next token. It never passes the last, which is [`Kind::End`].
    position: usize,
}

impl Parser<'_> {
    fn disjunction(&mut self, depth: usize) -> Result<Predicate> {
        let mut predicate = self.conjunction(depth)?;
        while self.accept("OR") {
            predicate = predicate.or(self.conjunction(depth)?);
        }
        Ok(predicate)
    }

    fn conjunction(&mut self, depth: usize) -> Result<Predicate> {
        let mut predicate = self.term(depth)?;
        while self.accept("AND") {
            predicate = predicate.and(self.term(depth)?);
        }
        Ok(predicate)
    }

    fn term(&mut self, depth: usize) -> Result<Predicate> {
        if depth > MAX_DEPTH {
            return Err(PredicateError::TooDeep);
        }
        if self.accept("NOT") {
            return Ok(!self.term(depth + 1)?);
        }
        if self.accept("(") {
            let inner = self.disjunction(depth + 1)?;
            self.expect(")", "AND, OR or a closing parenthesis")?;
            return Ok(inner);
        }
        match self.optional_literal()? {
            Some(literal) => self.condition_after_literal(literal),
            None => {
                let column = self.column()?;
                self.condition_after_column(column)
            }
        }
    }

    fn condition_after_literal(&mut self, literal: Literal) -> Result<Predicate> {
        if let Some(comparison) = self.comparison() {
            return Ok(Predicate::Compare(self.column()?, mirror(comparison), literal));
        }
        match literal {
            // An AND of nothing is true, and an OR of nothing is false.
            Literal::Boolean(true) => Ok(Predicate::And(Vec::new())),
            Literal::Boolean(false) => Ok(Predicate::Or(Vec::new())),
            _ => Err(self.unexpected("a comparison")),
        }
    }

    fn condition_after_column(&mut self, column: Column) -> Result<Predicate> {
        if let Some(comparison) = self.comparison() {
            return Ok(Predicate::Compare(column, comparison, self.literal()?));
        }
        if self.is_at_end_of_condition() {
            return Ok(column.eq(true));
        }
        let has_is = self.accept("IS");
        let is_negated = self.accept("NOT");
        let predicate = if has_is { self.null_or_truth(column)? } else { self.in_between_or_like(column)? };
        Ok(if is_negated { !predicate } else { predicate })
    }

    fn is_at_end_of_condition(&self) -> bool {
        self.is_next("AND") || self.is_next("OR") || self.is_next(")") || self.peek().kind == Kind::End
    }

    fn null_or_truth(&mut self, column: Column) -> Result<Predicate> {
        if self.accept("NULL") {
            return Ok(column.is_null());
        }
        let Some(truth) = self.optional_boolean() else {
            return Err(self.unexpected("NULL, TRUE or FALSE"));
        };
        // Unlike `= TRUE`, `IS TRUE` is false for a null, so that `IS NOT TRUE` keeps it.
        Ok(column.clone().eq(truth).and(!column.is_null()))
    }

    fn in_between_or_like(&mut self, column: Column) -> Result<Predicate> {
        if self.accept("IN") {
            Ok(Predicate::In(column, self.list()?))
        } else if self.accept("BETWEEN") {
            let low = self.literal()?;
            self.expect("AND", "AND")?;
            let high = self.literal()?;
            Ok(column.between(low, high))
        } else if self.accept("LIKE") {
            let pattern = self.string()?;
            let escape = if self.accept("ESCAPE") { self.string()?.chars().next() } else { None };
            like(column, &pattern, escape)
        } else {
            Err(self.unexpected("a comparison, IS, IN, BETWEEN or LIKE"))
        }
    }

    fn list(&mut self) -> Result<Vec<Literal>> {
        self.expect("(", "a list in parentheses")?;
        let mut literals = Vec::new();
        while !self.accept(")") {
            if !literals.is_empty() {
                self.expect(",", "a comma or a closing parenthesis")?;
            }
            literals.push(self.literal()?);
        }
        Ok(literals)
    }

    fn column(&mut self) -> Result<Column> {
        let mut column = col(self.name()?);
        while self.accept(".") {
            column = column.field(self.name()?);
        }
        if self.is_next("(") {
            let name = column.path().join(".");
            return Err(PredicateError::Syntax(format!("functions such as {name}() are not supported")));
        }
        Ok(column)
    }

    fn name(&mut self) -> Result<String> {
        let token = self.peek();
        let name = match &token.kind {
            Kind::Word => token.text.to_owned(),
            Kind::QuotedName(name) => name.clone(),
            _ => return Err(self.unexpected("a column")),
        };
        self.position += 1;
        Ok(name)
    }

    fn string(&mut self) -> Result<String> {
        let Kind::String(text) = &self.peek().kind else {
            return Err(self.unexpected("a string in single quotes"));
        };
        let text = text.clone();
        self.position += 1;
        Ok(text)
    }

    fn comparison(&mut self) -> Option<Comparison> {
        for (symbol, comparison) in COMPARISONS {
            if self.accept(symbol) {
                return Some(comparison);
            }
        }
        None
    }

    fn literal(&mut self) -> Result<Literal> {
        self.optional_literal()?.ok_or_else(|| self.unexpected("a literal (strings take single quotes)"))
    }

    fn optional_literal(&mut self) -> Result<Option<Literal>> {
        if self.accept("NULL") {
            return Ok(Some(Literal::Null));
        }
        if let Some(truth) = self.optional_boolean() {
            return Ok(Some(truth.into()));
        }
        let token = self.peek();
        let literal = match &token.kind {
            Kind::Number => Literal::Number(token.text.parse()?),
            Kind::String(text) => text.as_str().into(),
            Kind::Hex(digits) => match parse_hex(digits) {
                Some(bytes) => bytes.into(),
                None => return Err(PredicateError::bad_literal(digits, "hexadecimal string")),
            },
            Kind::Word | Kind::Symbol => return self.optional_prefixed_literal(),
            Kind::QuotedName(_) | Kind::End => return Ok(None),
        };
        self.position += 1;
        Ok(Some(literal))
    }

    /// A literal of two tokens: a sign and a number, or a type and a string. Without a string after
    /// it, `date` is a column.
    fn optional_prefixed_literal(&mut self) -> Result<Option<Literal>> {
        let prefix = self.peek().text;
        let value = &self.tokens[self.position + 1];
        let literal = match &value.kind {
            Kind::Number if prefix == "-" || prefix == "+" => {
                Literal::Number(format!("{prefix}{}", value.text).parse()?)
            }
            Kind::String(text) if self.is_next("DATE") => Literal::date(text)?,
            Kind::String(text) if self.is_next("TIME") => Literal::time(text)?,
            Kind::String(text) if self.is_next("TIMESTAMP") => Literal::timestamp(text)?,
            _ => return Ok(None),
        };
        self.position += 2;
        Ok(Some(literal))
    }

    fn optional_boolean(&mut self) -> Option<bool> {
        if self.accept("TRUE") {
            Some(true)
        } else if self.accept("FALSE") {
            Some(false)
        } else {
            None
        }
    }

    fn peek(&self) -> &Token<'_> {
        &self.tokens[self.position]
    }

    /// Whether this keyword or symbol comes next. A token's text has its quotes, so no string or
    /// quoted name passes for one.
    fn is_next(&self, text: &str) -> bool {
        self.peek().text.eq_ignore_ascii_case(text)
    }

    /// Takes this keyword or symbol if it comes next, and says whether it did.
    fn accept(&mut self, text: &str) -> bool {
        let is_next = self.is_next(text);
        if is_next {
            self.position += 1;
        }
        is_next
    }

    fn expect(&mut self, text: &str, description: &str) -> Result<()> {
        if self.accept(text) { Ok(()) } else { Err(self.unexpected(description)) }
    }

    fn unexpected(&self, expected: &str) -> PredicateError {
        let token = self.peek();
        if token.kind == Kind::End {
            return PredicateError::Syntax(format!("expected {expected}, but the text ends"));
        }
        let (line, column) = line_and_column(self.sql, token.offset);
        let found = token.text;
        PredicateError::Syntax(format!("expected {expected}, found {found} at line {line}, column {column}"))
    }
}

/// `LIKE` as a test for a prefix, or for equality if the pattern has no wildcard.
fn like(column: Column, pattern: &str, escape: Option<char>) -> Result<Predicate> {
    let unsupported =
        || PredicateError::Syntax(format!("LIKE supports only patterns such as 'prefix%', not {pattern:?}"));
    let mut prefix = String::new();
    let mut rest = pattern.chars();
    while let Some(next) = rest.next() {
        if Some(next) == escape {
            prefix.push(rest.next().ok_or_else(unsupported)?);
        } else if next == '%' && rest.as_str().trim_start_matches('%').is_empty() {
            return Ok(column.starts_with(prefix));
        } else if next == '%' || next == '_' {
            return Err(unsupported());
        } else {
            prefix.push(next);
        }
    }
    Ok(column.eq(prefix))
}

/// The comparison with its sides swapped.
fn mirror(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Lt => Comparison::Gt,
        Comparison::LtEq => Comparison::GtEq,
        Comparison::Gt => Comparison::Lt,
        Comparison::GtEq => Comparison::LtEq,
        symmetric => symmetric,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(sql: &str) -> Predicate {
        sql.parse().unwrap()
    }

    fn error(sql: &str) -> String {
        sql.parse::<Predicate>().unwrap_err().to_string()
    }

    #[test]
    fn operators_bind_as_in_sql() {
        assert_eq!(
            parse("a=-1 or NOT p.x between 1 and 2 AND 5 < date"),
            col("a").eq(-1).or((!col("p").field("x").between(1, 2)).and(col("date").gt(5)))
        );
        assert_eq!(parse(r#""a.b" not like 'it''s%'"#), !col("a.b").starts_with("it's"));
        assert_eq!(parse(r"s = 'a\b' AND flag"), col("s").eq(r"a\b").and(col("flag").eq(true)));
    }

    #[test]
    fn predicates_survive_printing_and_serde() {
        let predicate = parse(
            r#"(a IN (1.5, NULL, X'00FF') OR "q""" IS NOT NULL) AND s LIKE '5!%!_%' ESCAPE '!'
               AND d < DATE '1969-12-02' AND t >= TIMESTAMP '2020-01-01 00:00:00.5'"#,
        );
        assert_eq!(parse(&predicate.to_string()), predicate);
        let json = serde_json::to_string(&predicate).unwrap();
        assert_eq!(serde_json::from_str::<Predicate>(&json).unwrap(), predicate);
    }

    #[test]
    fn a_quoted_keyword_is_a_name() {
        assert_eq!(parse(r#"`not` = 1 AND "null" IS NULL"#), col("not").eq(1).and(col("null").is_null()));
    }

    #[test]
    fn errors_say_what_and_where() {
        assert!(error("a = b").contains("found b at line 1, column 5"));
        assert!(error("a = 1 b").contains("expected AND, OR or the end"));
        assert!(error("s LIKE '%x'").contains("only patterns such as 'prefix%'"));
        assert!(error("lower(s) = 'x'").contains("lower()"));
        assert!(error("d = DATE '2023-02-30'").contains("not a valid date"));
        assert!(error("a = 1 AND\n  é <=> 2").contains("found <=> at line 2, column 5"));
        assert!(error("").contains("the text ends"));
    }

    #[test]
    fn long_chains_parse_and_deep_nesting_is_refused() {
        let chain = vec!["a = 1"; 50_000].join(" OR ");
        assert!(matches!(parse(&chain), Predicate::Or(parts) if parts.len() == 50_000));
        assert!(error(&"(".repeat(50_000)).contains("deeper than the limit"));
        assert!(error(&"NOT ".repeat(50_000)).contains("deeper than the limit"));
    }
}
