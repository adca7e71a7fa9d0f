//! Holds no code. The tests are in `tests/`, and the fuzz targets in `fuzz/`.
