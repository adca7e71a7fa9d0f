//! Known bugs of writers, recognised by `created_by`.

/// The program that wrote a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Writer {
    family: Family,
    /// Zeros if not given, which counts as the oldest.
    version: [u32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Family {
    Java,
    Cpp,
    Rust,
    /// Polars, and arrow2, from which it took its writer.
    Polars,
    Other,
}

impl Writer {
    pub(crate) fn new(created_by: Option<&str>) -> Self {
        let mut words = created_by.unwrap_or_default().split_whitespace();
        let family = match words.next() {
            Some("parquet-mr") => Family::Java,
            Some("parquet-cpp" | "parquet-cpp-arrow") => Family::Cpp,
            Some("parquet-rs") => Family::Rust,
            Some("Polars" | "Arrow2") => Family::Polars,
            _ => Family::Other,
        };
        let text = words.skip_while(|word| *word != "version").nth(1).unwrap_or_default();
        let numbers = text.split(|c: char| !c.is_ascii_digit()).map_while(|number| number.parse().ok());
        let mut version = [0; 3];
        for (part, number) in version.iter_mut().zip(numbers) {
            *part = number;
        }
        Self { family, version }
    }

    fn is_before(self, family: Family, version: [u32; 3]) -> bool {
        self.family == family && self.version < version
    }

    /// Bounds of byte strings and unsigned integers were chosen by signed comparison (PARQUET-686),
    /// and before parquet-mr 1.8.0 the former could also be garbage (PARQUET-251).
    pub(crate) fn compares_all_as_signed(self) -> bool {
        self.is_before(Family::Java, [1, 10, 0])
            || self.is_before(Family::Cpp, [1, 3, 0])
            || self.is_before(Family::Rust, [5, 0, 0])
    }

    /// Decimals stored as bytes were not compared as numbers (PARQUET-1655 in C++).
    pub(crate) fn misorders_decimal_bytes(self) -> bool {
        self.compares_all_as_signed()
            || self.is_before(Family::Cpp, [4, 0, 0])
            || self.is_before(Family::Rust, [16, 0, 0])
    }

    /// A chunk's size left out the header of its dictionary page (PARQUET-816).
    pub(crate) fn understates_chunk_size(self) -> bool {
        self.is_before(Family::Java, [1, 2, 9])
    }

    /// Polars 0.20 states no nulls for dictionary-coded columns that have some. It gives no version, nor do its
    /// successors for a long time.
    pub(crate) fn miscounts_nulls(self) -> bool {
        self.is_before(Family::Polars, [1, 0, 0])
    }

    /// Others may take a field's null count from its own array, without the nulls of structs above it.
    pub(crate) fn counts_nulls_of_ancestors(self) -> bool {
        matches!(self.family, Family::Java | Family::Cpp | Family::Rust)
            && !self.is_before(Family::Cpp, [4, 0, 0])
            && !self.is_before(Family::Rust, [5, 0, 0])
    }

    /// The format makes the parts of an interval unsigned, but parquet-rs stores Arrow's signed ones.
    pub(crate) fn signs_intervals(self) -> bool {
        self.family == Family::Rust
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers_and_a_missing_one_is_old() {
        let has_bug = |name| Writer::new(Some(name)).compares_all_as_signed();
        assert!(has_bug("parquet-mr version 1.9.0 (build 38262e2c)"));
        assert!(has_bug("parquet-mr version 1.5.0-cdh5.16.2"));
        assert!(has_bug("parquet-mr"));
        assert!(!has_bug("parquet-mr version 1.10.0 (build 031a6654)"));
        assert!(!has_bug("parquet-cpp version 1.5.1-SNAPSHOT"));
        assert!(!has_bug("DuckDB version v1.1.0"));
        assert!(Writer::new(Some("parquet-cpp-arrow version 3.0.0")).misorders_decimal_bytes());
    }
}
