//! Data files and manifests in ORC and Avro.
