//! The parts of a filter, and what each means for a file that was written in another schema.

use std::collections::BTreeSet;
use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_paimon_format::{Field, TableSchema, TypeKind, Value};
use pagehop_predicate::{Column, Filter, MAX_DEPTH, Predicate, PredicateError, Test, Verdict, col};

use super::projection::unknown;
use crate::error::invalid;

/// Field ids, from a column down through rows.
pub(crate) type FieldPath = Vec<i32>;

/// One of the predicates that a filter joins with `AND`.
pub(crate) struct Condition {
    predicate: Predicate,
    pub(crate) filter: Filter<Test<FieldPath>>,
    /// The ids of the columns that it tests.
    pub(crate) columns: BTreeSet<i32>,
    /// Whether those are all key or partition columns.
    pub(crate) is_on_key: bool,
}

/// What one file's schema and partition tell of a field without any reading.
pub(crate) enum Known<'a> {
    /// It has this value in every row.
    Constant(Option<&'a Value>),
    /// It is stored under these fields, from the column down, in a type that compares as ours does.
    Stored(Vec<&'a Field>),
    /// It has to be cast before it can be compared.
    Retyped,
}

pub(crate) enum Translated {
    /// It holds for all rows of the file, or for none.
    Decided(bool),
    Stored(Predicate),
    /// It can only be tested on the rows once they are in the table's types.
    Untranslatable,
}

/// Looks `path` up in a file that has the schema `stored` and lies in `partition`.
pub(crate) fn older_field<'a>(
    path: &[i32],
    current: &TableSchema,
    stored: &'a TableSchema,
    partition: &'a [Option<Value>],
) -> Known<'a> {
    let (now, then) = (along(&current.fields, path), along(&stored.fields, path));
    if let Some(place) = current.partition_keys.iter().position(|name| *name == now[0].name) {
        return Known::Constant(partition.get(place).and_then(Option::as_ref));
    }
    let is_row = |field: &&Field| matches!(field.ty.kind, TypeKind::Row(_));
    match (&then[..], now.last()) {
        _ if then.len() < now.len() && then.iter().all(is_row) => Known::Constant(None),
        ([.., old], Some(new)) if then.len() == now.len() && new.ty.compares_like(&old.ty) => {
            Known::Stored(then)
        }
        _ => Known::Retyped,
    }
}

/// The fields along `path`, as far as they exist.
fn along<'a>(mut fields: &'a [Field], path: &[i32]) -> Vec<&'a Field> {
    let step = |id: &i32| {
        let field = fields.iter().find(|field| field.id == *id)?;
        fields = if let TypeKind::Row(inner) = &field.ty.kind { inner } else { &[] };
        Some(field)
    };
    path.iter().map_while(step).collect()
}

impl Known<'_> {
    /// The verdict of a test on a constant.
    pub(crate) fn verdict<C>(&self, test: &Test<C>) -> Verdict {
        match self {
            Self::Constant(value) => {
                value.map_or(test.null, |value| test.values.contains(&value.key())).into()
            }
            _ => Verdict::Maybe,
        }
    }
}

impl Condition {
    pub(super) fn all(filter: &Predicate, schema: &TableSchema) -> Result<Vec<Arc<Self>>> {
        let (mut conditions, mut left) = (Vec::new(), vec![(filter, 0)]);
        while let Some((predicate, depth)) = left.pop() {
            match predicate {
                _ if depth > MAX_DEPTH => return Err(PredicateError::TooDeep.into()),
                Predicate::And(parts) => left.extend(parts.iter().rev().map(|part| (part, depth + 1))),
                _ => {
                    let condition = Self::new(predicate, schema)?;
                    let is_mixed = !condition.is_on_key && !schema.primary_keys.is_empty();
                    let implied = is_mixed.then(|| implied_on_key(predicate, true, schema)).flatten();
                    // One that has come to nest too deeply is no loss.
                    conditions
                        .extend(implied.and_then(|implied| Self::new(&implied, schema).ok()).map(Arc::new));
                    conditions.push(Arc::new(condition));
                }
            }
        }
        Ok(conditions)
    }

    pub(crate) fn new(predicate: &Predicate, schema: &TableSchema) -> Result<Self> {
        let (mut columns, mut is_on_key) = (BTreeSet::new(), true);
        let filter = predicate.bind(&mut |column| {
            let fields = resolve(column, schema)?;
            columns.insert(fields[0].id);
            is_on_key &= is_in_key(column, schema);
            Ok::<_, Error>((
                fields.iter().map(|field| field.id).collect(),
                fields[fields.len() - 1].ty.domain(),
            ))
        })?;
        Ok(Self { predicate: predicate.clone(), filter, columns, is_on_key })
    }

    /// The same condition in the terms of a file that has the schema `stored` and lies in `partition`.
    pub(crate) fn translate(
        &self,
        current: &TableSchema,
        stored: &TableSchema,
        partition: &[Option<Value>],
    ) -> Result<Translated> {
        let known = |path: &FieldPath| older_field(path, current, stored, partition);
        Ok(match self.filter.verdict(&|test| known(&test.column).verdict(test)) {
            Verdict::Maybe => {
                let translated = translate(&self.predicate, true, current, &known)?;
                translated.map_or(Translated::Untranslatable, Translated::Stored)
            }
            verdict => Translated::Decided(verdict == Verdict::Always),
        })
    }
}

fn is_in_key(column: &Column, schema: &TableSchema) -> bool {
    column
        .path()
        .first()
        .is_some_and(|name| schema.primary_keys.contains(name) || schema.partition_keys.contains(name))
}

/// A predicate on the key alone that is true wherever `predicate` is `outcome`, and so may go below a merge.
fn implied_on_key(predicate: &Predicate, outcome: bool, schema: &TableSchema) -> Option<Predicate> {
    use Predicate::*;
    match predicate {
        Not(inner) => implied_on_key(inner, !outcome, schema),
        And(parts) | Or(parts) => {
            let implied = parts.iter().map(|part| implied_on_key(part, outcome, schema));
            match matches!(predicate, And(_)) == outcome {
                true => {
                    Some(implied.flatten().collect::<Vec<_>>()).filter(|parts| !parts.is_empty()).map(And)
                }
                false => implied.collect::<Option<_>>().map(Or),
            }
        }
        Compare(column, ..) | In(column, _) | IsNull(column) | StartsWith(column, _)
            if is_in_key(column, schema) =>
        {
            Some(if outcome { predicate.clone() } else { !predicate.clone() })
        }
        _ => None,
    }
}

fn resolve<'a>(column: &Column, schema: &'a TableSchema) -> Result<Vec<&'a Field>> {
    let (mut found, missing) = (Vec::<&Field>::new(), || unknown(schema, &column.path().join(".")));
    for name in column.path() {
        let fields = match found.last().map(|field| &field.ty.kind) {
            None => &schema.fields,
            Some(TypeKind::Row(fields)) => fields,
            Some(TypeKind::Array(_) | TypeKind::Map(..)) => {
                return Err(invalid(format!(
                    "column {column} is inside a list or map, which predicates cannot enter"
                )));
            }
            Some(_) => return Err(missing()),
        };
        found.push(fields.iter().find(|field| field.name == *name).ok_or_else(missing)?);
    }
    if found.is_empty() { Err(missing()) } else { Ok(found) }
}

/// A predicate that is true just where `predicate` is `outcome`. With negations pushed to the leaves,
/// a leaf on a constant can become plain true or false.
fn translate<'a>(
    predicate: &Predicate,
    outcome: bool,
    current: &TableSchema,
    known: &impl Fn(&FieldPath) -> Known<'a>,
) -> Result<Option<Predicate>> {
    use Predicate::*;
    let mut leaf = match predicate {
        Not(inner) => return translate(inner, !outcome, current, known),
        And(parts) | Or(parts) => {
            let parts = parts.iter().map(|part| translate(part, outcome, current, known));
            let join = if matches!(predicate, And(_)) == outcome { And } else { Or };
            return Ok(parts.collect::<Result<Option<_>>>()?.map(join));
        }
        leaf => leaf.clone(),
    };
    let (Compare(column, ..) | In(column, _) | IsNull(column) | StartsWith(column, _)) = &mut leaf else {
        return Ok(None);
    };
    let signed = |leaf: Predicate| if outcome { leaf } else { !leaf };
    Ok(match known(&resolve(column, current)?.iter().map(|field| field.id).collect()) {
        Known::Retyped => None,
        Known::Stored(fields) => {
            *column =
                fields[1..].iter().fold(col(&fields[0].name), |column, field| column.field(&field.name));
            Some(signed(leaf))
        }
        constant => {
            let verdict =
                Condition::new(&signed(leaf), current)?.filter.verdict(&|test| constant.verdict(test));
            Some(if verdict == Verdict::Always { And(Vec::new()) } else { Or(Vec::new()) })
        }
    })
}
