//! Benchmarks against other readers
