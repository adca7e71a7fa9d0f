//! Finding Paimon tables by their names.
