//! Comparing numbers with partitions such as `month=01`.
//!
//! Such a key is text, as its zeros would be lost in an integer. But if all its values have equally many digits,
//! they sort as their numbers do, and so a number in a filter can stand for its padded spelling.

use pagehop_predicate::{Column, Literal, Predicate};

use super::partition::PartitionTypes;

/// `predicate`, with the numbers that it compares with padded keys spelled as those are.
pub(super) fn with_padded_numbers(predicate: &Predicate, types: &PartitionTypes) -> Predicate {
    let mut padded = predicate.clone();
    let mut unvisited = vec![&mut padded];
    while let Some(part) = unvisited.pop() {
        match part {
            Predicate::And(parts) | Predicate::Or(parts) => unvisited.extend(parts),
            Predicate::Not(inner) => unvisited.push(inner),
            Predicate::Compare(column, _, literal) => pad(column, std::slice::from_mut(literal), types),
            Predicate::In(column, literals) => pad(column, literals, types),
            Predicate::InTuples(columns, tuples) => {
                for (column, literal) in tuples.iter_mut().flat_map(|tuple| columns.iter().zip(tuple)) {
                    pad(column, std::slice::from_mut(literal), types);
                }
            }
            _ => {}
        }
    }
    padded
}

/// A number that has no such spelling stays as it is, and is then refused as a number compared with text.
fn pad(column: &Column, literals: &mut [Literal], types: &PartitionTypes) {
    let [key] = column.path() else { return };
    let Some(digits) = types.padded_digits(key) else { return };
    for literal in literals {
        if let Literal::Number(number) = literal
            && let Ok(whole) = number.to_string().parse::<u64>()
            && let text = format!("{whole:0digits$}")
            && text.len() == digits
        {
            *literal = Literal::Text(text);
        }
    }
}
