//! TPC-H in DataFusion, on pagehop and on its own Parquet reader.
