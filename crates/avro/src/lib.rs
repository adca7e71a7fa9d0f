//! Avro data files, behind the seam that all formats are read through.
