//! Predicates from SQL text, by recursive descent over this grammar:
//!
//! ```text
//! disjunction = conjunction { OR conjunction }
//! conjunction = term { AND term }
//! term        = NOT term | "(" disjunction ")" | condition
//! condition   = operand
//!             | operand comparison operand
//!             | operand IS [NOT] (NULL | TRUE | FALSE | DISTINCT FROM operand)
//!             | operand [NOT] IN list
//!             | operand [NOT] BETWEEN operand AND operand
//!             | operand [NOT] (LIKE | ILIKE) string [ESCAPE string]
//!             | "(" column "," column { "," column } ")" [NOT] IN "(" [list { "," list }] ")"
//! list        = "(" [operand { "," operand }] ")"
//! operand     = literal | column
//! column      = name { "." name }
//! ```
//!
//! Chains of `AND` and `OR` are read in loops, so only parentheses and `NOT` take stack.

mod operand;
mod placeholders;
mod tokens;

use std::str::FromStr;

use self::operand::Operand;
pub use self::placeholders::split_at_placeholders;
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
        if self.is_at_tuple() {
            return self.tuple_condition();
        }
        if self.accept("(") {
            let inner = self.disjunction(depth + 1)?;
            self.expect(")", "AND, OR or a closing parenthesis")?;
            return Ok(inner);
        }
        self.condition()
    }

    /// Not inlined, so that its locals take no stack at each level of parentheses.
    #[inline(never)]
    fn condition(&mut self) -> Result<Predicate> {
        let operand = self.operand()?;
        if let Some(comparison) = self.comparison() {
            return operand.compare(comparison, self.operand()?);
        }
        if self.is_at_end_of_condition() {
            if !matches!(operand, Operand::Column(_) | Operand::Literal(Literal::Boolean(_) | Literal::Null))
            {
                return Err(self.unexpected("a comparison"));
            }
            return operand.compare(Comparison::Eq, Operand::Literal(true.into()));
        }
        let has_is = self.accept("IS");
        let is_negated = self.accept("NOT");
        let predicate = if has_is { self.after_is(operand)? } else { self.in_between_or_like(operand)? };
        Ok(if is_negated { !predicate } else { predicate })
    }

    fn is_at_end_of_condition(&self) -> bool {
        self.is_next("AND") || self.is_next("OR") || self.is_next(")") || self.peek().kind == Kind::End
    }

    fn after_is(&mut self, operand: Operand) -> Result<Predicate> {
        if self.accept("NULL") {
            return Ok(operand.is_null());
        }
        if self.accept("DISTINCT") {
            self.expect("FROM", "FROM")?;
            return Ok(!operand.not_distinct_from(self.operand()?)?);
        }
        let Some(truth) = self.optional_boolean() else {
            return Err(self.unexpected("NULL, TRUE, FALSE or DISTINCT FROM"));
        };
        // Unlike `= TRUE`, `IS TRUE` is false for a null, so that `IS NOT TRUE` keeps it.
        operand.not_distinct_from(Operand::Literal(truth.into()))
    }

    fn in_between_or_like(&mut self, operand: Operand) -> Result<Predicate> {
        if self.accept("IN") {
            operand.in_list(self.list(Self::operand)?)
        } else if self.accept("BETWEEN") {
            let from_low = operand.clone().compare(Comparison::GtEq, self.operand()?)?;
            self.expect("AND", "AND")?;
            let to_high = operand.compare(Comparison::LtEq, self.operand()?)?;
            Ok(Predicate::And(vec![from_low, to_high]))
        } else if self.accept("LIKE") {
            operand.like(self.pattern()?, false)
        } else if self.accept("ILIKE") {
            operand.like(self.pattern()?, true)
        } else {
            Err(self.unexpected("a comparison, IS, IN, BETWEEN, LIKE or ILIKE"))
        }
    }

    /// A pattern and its escape character, as a pattern whose escape is the backslash.
    fn pattern(&mut self) -> Result<String> {
        let given = self.string()?;
        let escape = if self.accept("ESCAPE") { self.string()?.chars().next() } else { None };
        let mut pattern = String::new();
        let mut characters = given.chars();
        while let Some(mut character) = characters.next() {
            let is_escaped = Some(character) == escape;
            if is_escaped {
                let ends_early =
                    || PredicateError::Syntax(format!("the pattern {given:?} ends in its escape"));
                character = characters.next().ok_or_else(ends_early)?;
            }
            if character == '\\' || (is_escaped && matches!(character, '%' | '_')) {
                pattern.push('\\');
            }
            pattern.push(character);
        }
        Ok(pattern)
    }

    /// Whether a parenthesis, a column and a comma come next.
    fn is_at_tuple(&self) -> bool {
        if !self.is_next("(") {
            return false;
        }
        for pair in self.tokens[self.position + 1..].chunks_exact(2) {
            let is_name = matches!(pair[0].kind, Kind::Word | Kind::QuotedName(_));
            if !is_name || pair[1].text != "." {
                return is_name && pair[1].text == ",";
            }
        }
        false
    }

    #[inline(never)]
    fn tuple_condition(&mut self) -> Result<Predicate> {
        let columns = self.list(Self::column)?;
        let is_negated = self.accept("NOT");
        self.expect("IN", "IN or NOT IN")?;
        let tuples = self.list(|parser| {
            let start = parser.position;
            let tuple = parser.list(Self::literal)?;
            if tuple.len() != columns.len() {
                parser.position = start;
                return Err(parser.unexpected(&format!("a tuple of {} values", columns.len())));
            }
            Ok(tuple)
        })?;
        let predicate = Predicate::in_tuples(columns, tuples);
        Ok(if is_negated { !predicate } else { predicate })
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(", "a list in parentheses")?;
        let mut items = Vec::new();
        while !self.accept(")") {
            if !items.is_empty() {
                self.expect(",", "a comma or a closing parenthesis")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn operand(&mut self) -> Result<Operand> {
        match self.optional_literal()? {
            Some(literal) => Ok(Operand::Literal(literal)),
            None if matches!(self.peek().kind, Kind::Word | Kind::QuotedName(_)) => {
                Ok(Operand::Column(self.column()?))
            }
            None => Err(self.unexpected("a column or a literal")),
        }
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
               AND s ILIKE '%\_!%' ESCAPE '!' AND s NOT LIKE '_x' AND a <= b.c AND NULL
               AND d < DATE '1969-12-02' AND t >= TIMESTAMP '2020-01-01 00:00:00.5'"#,
        );
        assert_eq!(parse(&predicate.to_string()), predicate);
        let json = serde_json::to_string(&predicate).unwrap();
        assert_eq!(serde_json::from_str::<Predicate>(&json).unwrap(), predicate);
    }

    #[test]
    fn constant_terms_are_settled() {
        let truths = [
            "1=1",
            "1.50 = 15e-1",
            "-2 < -1.5",
            "0 < 0.001",
            "99 < 100",
            "'a' < 'b'",
            "NULL IS NULL",
            "1 IS DISTINCT FROM NULL",
            "2 IN (1, 2)",
            "2 BETWEEN 1 AND 3",
            "'abc' ILIKE '_B%'",
            "DATE '2020-01-02' > '2020-01-01 12:00'",
        ];
        let verdict = |sql: &str| {
            let bound = parse(sql).bind::<(), PredicateError>(&mut |_| unreachable!("it has no column"));
            bound.unwrap().verdict(&|_| unreachable!("it has no test"))
        };
        for truth in truths {
            assert_eq!(verdict(truth), crate::Verdict::Always, "{truth}");
            assert_eq!(verdict(&format!("NOT {truth}")), crate::Verdict::Never, "{truth}");
        }
        for unknown in ["NULL", "1 = NULL", "1 IN (2, NULL)"] {
            assert_eq!(verdict(unknown), crate::Verdict::Never, "{unknown}");
            assert_eq!(verdict(&format!("NOT {unknown}")), crate::Verdict::Never, "{unknown}");
        }
    }

    #[test]
    fn a_quoted_keyword_is_a_name() {
        assert_eq!(parse(r#"`not` = 1 AND "null" IS NULL"#), col("not").eq(1).and(col("null").is_null()));
    }

    #[test]
    fn errors_say_what_and_where() {
        assert!(error("a = *").contains("found * at line 1, column 5"));
        assert!(
            error("(a, b) IN ((1, 2), (3))").contains("a tuple of 2 values, found ( at line 1, column 20")
        );
        assert!(error("1 = 'x'").contains("1 cannot be compared with 'x'"));
        assert!(error("a = 1 b").contains("expected AND, OR or the end"));
        assert!(error("s LIKE 'x!' ESCAPE '!'").contains("ends in its escape"));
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
