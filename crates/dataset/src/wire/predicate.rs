//! Converts a [`Predicate`] to and from the flat list of nodes that splits store.
//!
//! A list has no nesting for the parser to follow. The only recursion is here, and stops at [`MAX_DEPTH`].

use std::{mem, slice, vec};

use pagehop_base::{Error, Result};
use pagehop_predicate::{Column, Comparison, Literal, MAX_DEPTH, Predicate, PredicateError, col};

use super::Bytes;
use super::frozen::{self, Literals, Node};

/// The name that a split with this node lists as required. `None` if every reader of format 2 knows the node.
pub(super) fn requirement(node: &Node) -> Option<&'static str> {
    match node {
        Node::Like { .. } => Some("like"),
        Node::CompareColumns { .. } => Some("compare_columns"),
        Node::InTuples { .. } => Some("in_tuples"),
        Node::Unknown => Some("unknown"),
        _ => None,
    }
}

pub(super) fn write_filter(filter: Option<&Predicate>) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    if let Some(predicate) = filter {
        write_predicate(predicate, 0, &mut nodes)?;
    }
    Ok(nodes)
}

fn write_predicate(predicate: &Predicate, depth: usize, nodes: &mut Vec<Node>) -> Result<()> {
    check_depth(depth)?;
    nodes.push(write_node(predicate)?);
    let operands = match predicate {
        Predicate::And(operands) | Predicate::Or(operands) => operands.as_slice(),
        Predicate::Not(operand) => slice::from_ref(&**operand),
        _ => &[],
    };
    for operand in operands {
        write_predicate(operand, depth + 1, nodes)?;
    }
    Ok(())
}

/// The top of `predicate`, without its operands.
fn write_node(predicate: &Predicate) -> Result<Node> {
    Ok(match predicate {
        Predicate::And(operands) => Node::And(operands.len() as u64),
        Predicate::Or(operands) => Node::Or(operands.len() as u64),
        Predicate::Not(_) => Node::Not,
        Predicate::Compare(column, comparison, literal) => {
            let literal = write_literals(slice::from_ref(literal))?.remove(0);
            Node::Compare {
                column: column.path().to_vec(),
                comparison: write_comparison(*comparison),
                literal,
            }
        }
        Predicate::In(column, literals) => {
            Node::In { column: column.path().to_vec(), literals: write_literals(literals)? }
        }
        Predicate::IsNull(column) => Node::IsNull { column: column.path().to_vec() },
        Predicate::StartsWith(column, prefix) => {
            Node::StartsWith { column: column.path().to_vec(), prefix: prefix.clone() }
        }
        Predicate::Like(column, pattern) | Predicate::ILike(column, pattern) => Node::Like {
            column: column.path().to_vec(),
            pattern: pattern.clone(),
            ignores_case: matches!(predicate, Predicate::ILike(..)),
        },
        Predicate::CompareColumns(left, comparison, right) => Node::CompareColumns {
            left: left.path().to_vec(),
            comparison: write_comparison(*comparison),
            right: right.path().to_vec(),
        },
        Predicate::InTuples(columns, tuples) => Node::InTuples {
            columns: columns.iter().map(|column| column.path().to_vec()).collect(),
            tuples: tuples.iter().map(|tuple| write_literals(tuple)).collect::<Result<_>>()?,
        },
        Predicate::Unknown => Node::Unknown,
        other => return Err(Error::unsupported(format!("in a split, the predicate {other}"))),
    })
}

fn write_comparison(comparison: Comparison) -> frozen::Comparison {
    match comparison {
        Comparison::Eq => frozen::Comparison::Eq,
        Comparison::NotEq => frozen::Comparison::NotEq,
        Comparison::Lt => frozen::Comparison::Lt,
        Comparison::LtEq => frozen::Comparison::LtEq,
        Comparison::Gt => frozen::Comparison::Gt,
        Comparison::GtEq => frozen::Comparison::GtEq,
    }
}

/// Groups consecutive literals of one kind.
fn write_literals(literals: &[Literal]) -> Result<Vec<Literals>> {
    let mut groups = Vec::new();
    for same_kind in literals.chunk_by(|a, b| mem::discriminant(a) == mem::discriminant(b)) {
        let mut group = empty_group_for(&same_kind[0])?;
        for literal in same_kind {
            push_literal(&mut group, literal);
        }
        groups.push(group);
    }
    Ok(groups)
}

fn empty_group_for(literal: &Literal) -> Result<Literals> {
    Ok(match literal {
        Literal::Null => Literals::Null(Vec::new()),
        Literal::Boolean(_) => Literals::Boolean(Vec::new()),
        Literal::Number(_) => Literals::Number(Vec::new()),
        Literal::Float(_) => Literals::Float(Vec::new()),
        Literal::Text(_) => Literals::Text(Vec::new()),
        Literal::Binary(_) => Literals::Binary(Vec::new()),
        Literal::Date(_) => Literals::Date(Vec::new()),
        Literal::Time(_) => Literals::Time(Vec::new()),
        Literal::Timestamp(_) => Literals::Timestamp(Vec::new()),
        other => return Err(Error::unsupported(format!("in a split, the literal {other}"))),
    })
}

fn push_literal(group: &mut Literals, literal: &Literal) {
    match (group, literal) {
        (Literals::Null(values), Literal::Null) => values.push(()),
        (Literals::Boolean(values), Literal::Boolean(value)) => values.push(*value),
        (Literals::Number(values), Literal::Number(number)) => values.push(number.to_string()),
        (Literals::Float(values), Literal::Float(value)) => values.push((*value).into()),
        (Literals::Text(values), Literal::Text(text)) => values.push(text.clone()),
        (Literals::Binary(values), Literal::Binary(bytes)) => values.push(Bytes(bytes.clone())),
        (Literals::Date(values), Literal::Date(days)) => values.push(*days),
        (Literals::Time(values), Literal::Time(nanos)) => values.push(*nanos),
        (Literals::Timestamp(values), Literal::Timestamp(nanos)) => values.push(*nanos),
        _ => unreachable!("a group is made for the kind of its literals"),
    }
}

pub(super) fn read_filter(nodes: Vec<Node>) -> Result<Option<Predicate>> {
    if nodes.is_empty() {
        return Ok(None);
    }
    let mut nodes = nodes.into_iter();
    let predicate = read_predicate(&mut nodes, 0)?;
    if nodes.next().is_some() {
        return Err(Error::corrupt("nodes follow the end of its filter"));
    }
    Ok(Some(predicate))
}

fn read_predicate(nodes: &mut vec::IntoIter<Node>, depth: usize) -> Result<Predicate> {
    check_depth(depth)?;
    let Some(node) = nodes.next() else {
        return Err(Error::corrupt("its filter ends early"));
    };
    Ok(match node {
        Node::And(count) => Predicate::And(read_operands(nodes, count, depth + 1)?),
        Node::Or(count) => Predicate::Or(read_operands(nodes, count, depth + 1)?),
        Node::Not => !read_predicate(nodes, depth + 1)?,
        Node::Compare { column, comparison, literal } => Predicate::Compare(
            column_from_path(column)?,
            read_comparison(comparison),
            read_one_literal(literal)?,
        ),
        Node::In { column, literals } => Predicate::In(column_from_path(column)?, read_literals(literals)?),
        Node::IsNull { column } => Predicate::IsNull(column_from_path(column)?),
        Node::StartsWith { column, prefix } => Predicate::StartsWith(column_from_path(column)?, prefix),
        Node::Like { column, pattern, ignores_case: false } => column_from_path(column)?.like(pattern),
        Node::Like { column, pattern, ignores_case: true } => column_from_path(column)?.ilike(pattern),
        Node::CompareColumns { left, comparison, right } => {
            column_from_path(left)?.compare(read_comparison(comparison), column_from_path(right)?)
        }
        Node::InTuples { columns, tuples } => Predicate::InTuples(
            columns.into_iter().map(column_from_path).collect::<Result<_>>()?,
            tuples.into_iter().map(read_literals).collect::<Result<_>>()?,
        ),
        Node::Unknown => Predicate::Unknown,
    })
}

fn read_operands(nodes: &mut vec::IntoIter<Node>, count: u64, depth: usize) -> Result<Vec<Predicate>> {
    // The count is only a claim, so no room is reserved for it.
    let mut operands = Vec::new();
    for _ in 0..count {
        operands.push(read_predicate(nodes, depth)?);
    }
    Ok(operands)
}

/// The column with these names, from the top level down.
pub fn column_from_path(path: Vec<String>) -> Result<Column> {
    let mut names = path.into_iter();
    let Some(top) = names.next() else {
        return Err(Error::corrupt("a column has no name"));
    };
    let mut column = col(top);
    for name in names {
        column = column.field(name);
    }
    Ok(column)
}

fn read_comparison(comparison: frozen::Comparison) -> Comparison {
    match comparison {
        frozen::Comparison::Eq => Comparison::Eq,
        frozen::Comparison::NotEq => Comparison::NotEq,
        frozen::Comparison::Lt => Comparison::Lt,
        frozen::Comparison::LtEq => Comparison::LtEq,
        frozen::Comparison::Gt => Comparison::Gt,
        frozen::Comparison::GtEq => Comparison::GtEq,
    }
}

fn read_one_literal(group: Literals) -> Result<Literal> {
    let mut literals = read_literals(vec![group])?;
    if literals.len() != 1 {
        return Err(Error::corrupt(format!("a comparison has {} literals", literals.len())));
    }
    Ok(literals.remove(0))
}

fn read_literals(groups: Vec<Literals>) -> Result<Vec<Literal>> {
    let mut literals = Vec::new();
    for group in groups {
        match group {
            Literals::Null(values) => literals.resize(literals.len() + values.len(), Literal::Null),
            Literals::Boolean(values) => literals.extend(values.into_iter().map(Literal::Boolean)),
            Literals::Number(values) => {
                for text in values {
                    literals.push(Literal::Number(text.parse()?));
                }
            }
            Literals::Float(values) => {
                literals.extend(values.into_iter().map(|value| Literal::Float(value.into())))
            }
            Literals::Text(values) => literals.extend(values.into_iter().map(Literal::Text)),
            Literals::Binary(values) => {
                literals.extend(values.into_iter().map(|bytes| Literal::Binary(bytes.0)))
            }
            Literals::Date(values) => literals.extend(values.into_iter().map(Literal::Date)),
            Literals::Time(values) => literals.extend(values.into_iter().map(Literal::Time)),
            Literals::Timestamp(values) => literals.extend(values.into_iter().map(Literal::Timestamp)),
        }
    }
    Ok(literals)
}

fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(PredicateError::TooDeep.into());
    }
    Ok(())
}
