//! Predicates from SQL text.
//!
//! `sqlparser` splits the text into tokens. The small grammar is walked here, because its own
//! expression tree grows one level per `OR` and overflows the stack on long generated chains.

use std::str::FromStr;

use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::literal::parse_hex;
use crate::{Column, Comparison, Literal, MAX_DEPTH, Predicate, PredicateError, col};

type Result<T> = std::result::Result<T, PredicateError>;

/// Parses the body of a `WHERE` clause.
impl FromStr for Predicate {
    type Err = PredicateError;

    fn from_str(sql: &str) -> Result<Self> {
        let tokens = Parser::new(&GenericDialect).try_with_sql(sql);
        let mut grammar =
            Grammar(tokens.map_err(|error| {
                PredicateError::Syntax(error.to_string().replace("sql parser error: ", ""))
            })?);
        let predicate = grammar.disjunction(0)?;
        grammar.expect(&Token::EOF, "AND, OR or the end")?;
        Ok(predicate)
    }
}

struct Grammar<'a>(Parser<'a>);

impl Grammar<'_> {
    fn disjunction(&mut self, depth: usize) -> Result<Predicate> {
        let mut predicate = self.conjunction(depth)?;
        while self.0.parse_keyword(Keyword::OR) {
            predicate = predicate.or(self.conjunction(depth)?);
        }
        Ok(predicate)
    }

    fn conjunction(&mut self, depth: usize) -> Result<Predicate> {
        let mut predicate = self.term(depth)?;
        while self.0.parse_keyword(Keyword::AND) {
            predicate = predicate.and(self.term(depth)?);
        }
        Ok(predicate)
    }

    fn term(&mut self, depth: usize) -> Result<Predicate> {
        if depth > MAX_DEPTH {
            Err(PredicateError::TooDeep)
        } else if self.0.parse_keyword(Keyword::NOT) {
            Ok(!self.term(depth + 1)?)
        } else if self.0.consume_token(&Token::LParen) {
            let inner = self.disjunction(depth + 1)?;
            self.expect(&Token::RParen, "AND, OR or a closing parenthesis")?;
            Ok(inner)
        } else {
            self.condition()
        }
    }

    fn condition(&mut self) -> Result<Predicate> {
        let Some(literal) = self.optional_literal()? else {
            let column = self.column()?;
            return self.condition_on(column);
        };
        match (self.comparison(), literal) {
            (Some(comparison), literal) => {
                Ok(Predicate::Compare(self.column()?, mirror(comparison), literal))
            }
            (None, Literal::Boolean(true)) => Ok(Predicate::And(Vec::new())),
            (None, Literal::Boolean(false)) => Ok(Predicate::Or(Vec::new())),
            (None, _) => Err(self.unexpected("a comparison")),
        }
    }

    fn condition_on(&mut self, column: Column) -> Result<Predicate> {
        if let Some(comparison) = self.comparison() {
            return Ok(Predicate::Compare(column, comparison, self.literal()?));
        }
        let has_is = self.0.parse_keyword(Keyword::IS);
        let negated = self.0.parse_keyword(Keyword::NOT);
        let keywords: &[_] = match has_is {
            true => &[Keyword::NULL, Keyword::TRUE, Keyword::FALSE],
            false => &[Keyword::IN, Keyword::BETWEEN, Keyword::LIKE],
        };
        let predicate = match self.0.parse_one_of_keywords(keywords) {
            Some(Keyword::NULL) => column.is_null(),
            Some(Keyword::IN) => Predicate::In(column, self.list()?),
            Some(Keyword::BETWEEN) => self.between(column)?,
            Some(Keyword::LIKE) => self.like(column)?,
            Some(truth) => column.clone().eq(truth == Keyword::TRUE).and(!column.is_null()),
            None if has_is => return Err(self.unexpected("NULL, TRUE or FALSE")),
            None if !negated && self.at_end_of_condition() => column.eq(true),
            None => return Err(self.unexpected("a comparison, IS, IN, BETWEEN or LIKE")),
        };
        Ok(if negated { !predicate } else { predicate })
    }

    fn at_end_of_condition(&self) -> bool {
        match &self.0.peek_token_ref().token {
            Token::Word(word) => matches!(word.keyword, Keyword::AND | Keyword::OR),
            token => matches!(token, Token::RParen | Token::EOF),
        }
    }

    fn list(&mut self) -> Result<Vec<Literal>> {
        self.expect(&Token::LParen, "a list in parentheses")?;
        let mut literals = Vec::new();
        while !self.0.consume_token(&Token::RParen) {
            if !literals.is_empty() {
                self.expect(&Token::Comma, "a comma or a closing parenthesis")?;
            }
            literals.push(self.literal()?);
        }
        Ok(literals)
    }

    fn between(&mut self, column: Column) -> Result<Predicate> {
        let low = self.literal()?;
        if !self.0.parse_keyword(Keyword::AND) {
            return Err(self.unexpected("AND"));
        }
        Ok(column.between(low, self.literal()?))
    }

    fn like(&mut self, column: Column) -> Result<Predicate> {
        let pattern = self.string()?;
        let escape = self.0.parse_keyword(Keyword::ESCAPE).then(|| self.string()).transpose()?;
        let escape = escape.and_then(|text| text.chars().next());
        let unsupported = || {
            PredicateError::Syntax(format!("LIKE supports only patterns such as 'prefix%', not {pattern:?}"))
        };
        let mut prefix = String::new();
        let mut rest = pattern.chars();
        while let Some(next) = rest.next() {
            match next {
                _ if Some(next) == escape => prefix.push(rest.next().ok_or_else(unsupported)?),
                '%' if rest.all(|later| later == '%') => return Ok(column.starts_with(prefix)),
                '%' | '_' => return Err(unsupported()),
                _ => prefix.push(next),
            }
        }
        Ok(column.eq(prefix))
    }

    fn column(&mut self) -> Result<Column> {
        let mut column = col(self.name()?);
        while self.0.consume_token(&Token::Period) {
            column = column.field(self.name()?);
        }
        if self.0.peek_token_ref().token == Token::LParen {
            let name = column.path().join(".");
            return Err(PredicateError::Syntax(format!("functions such as {name}() are not supported")));
        }
        Ok(column)
    }

    fn name(&mut self) -> Result<String> {
        let Token::Word(word) = self.0.peek_token().token else {
            return Err(self.unexpected("a column"));
        };
        self.0.advance_token();
        Ok(word.value)
    }

    fn string(&mut self) -> Result<String> {
        let Token::SingleQuotedString(text) = self.0.peek_token().token else {
            return Err(self.unexpected("a string in single quotes"));
        };
        self.0.advance_token();
        Ok(text)
    }

    fn comparison(&mut self) -> Option<Comparison> {
        let comparison = match self.0.peek_token_ref().token {
            Token::Eq | Token::DoubleEq => Comparison::Eq,
            Token::Neq => Comparison::NotEq,
            Token::Lt => Comparison::Lt,
            Token::LtEq => Comparison::LtEq,
            Token::Gt => Comparison::Gt,
            Token::GtEq => Comparison::GtEq,
            _ => return None,
        };
        self.0.advance_token();
        Some(comparison)
    }

    fn literal(&mut self) -> Result<Literal> {
        self.optional_literal()?.ok_or_else(|| self.unexpected("a literal (strings take single quotes)"))
    }

    fn optional_literal(&mut self) -> Result<Option<Literal>> {
        let [first, second] = self.0.peek_tokens_ref();
        let (literal, tokens) = match (&first.token, &second.token) {
            (Token::Number(text, false), _) => (Literal::Number(text.parse()?), 1),
            (sign @ (Token::Minus | Token::Plus), Token::Number(text, false)) => {
                (Literal::Number(format!("{sign}{text}").parse()?), 2)
            }
            (Token::SingleQuotedString(text), _) => (text.as_str().into(), 1),
            (Token::HexStringLiteral(text), _) => {
                let bad = || PredicateError::bad_literal(text, "hexadecimal string");
                (parse_hex(text).ok_or_else(bad)?.into(), 1)
            }
            (Token::Word(word), next) => match (word.keyword, next) {
                (Keyword::NULL, _) => (Literal::Null, 1),
                (Keyword::TRUE, _) => (true.into(), 1),
                (Keyword::FALSE, _) => (false.into(), 1),
                (Keyword::DATE, Token::SingleQuotedString(text)) => (Literal::date(text)?, 2),
                (Keyword::TIME, Token::SingleQuotedString(text)) => (Literal::time(text)?, 2),
                (Keyword::TIMESTAMP, Token::SingleQuotedString(text)) => (Literal::timestamp(text)?, 2),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        (0..tokens).for_each(|_| self.0.advance_token());
        Ok(Some(literal))
    }

    fn expect(&mut self, token: &Token, expected: &str) -> Result<()> {
        if self.0.consume_token(token) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    fn unexpected(&self, expected: &str) -> PredicateError {
        let next = self.0.peek_token_ref();
        PredicateError::Syntax(match &next.token {
            Token::EOF => format!("expected {expected}, but the text ends"),
            token => {
                let at = next.span.start;
                format!("expected {expected}, found {token} at line {}, column {}", at.line, at.column)
            }
        })
    }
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
    fn errors_say_what_and_where() {
        assert!(error("a = b").contains("found b at line 1, column 5"));
        assert!(error("a = 1 b").contains("expected AND, OR or the end"));
        assert!(error("s LIKE '%x'").contains("only patterns such as 'prefix%'"));
        assert!(error("lower(s) = 'x'").contains("lower()"));
        assert!(error("d = DATE '2023-02-30'").contains("not a valid date"));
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
