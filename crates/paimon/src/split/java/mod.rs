//! A split that Java Paimon planned, as one of ours.
//!
//! Java's bytes lack two things that ours have: the older schemas that files were written in, and the sizes of the
//! files of deletion vectors. Both are fetched here, so that the result is a [`Split`] like any other.

mod layout;

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream, try_join};
use pagehop_base::Result;
use pagehop_dataset::{Meter, ScanOptions, Task, metered_task};
use pagehop_paimon_format::{JavaSplit, TableSchema};
use pagehop_storage::{Files, Location, Storage};

use super::{PlannedScan, Split};
use crate::data_file::Bucket;
use crate::error::{ErrorLocation, or_expired};
use crate::folders::FolderSearch;
use crate::history::{CONCURRENT_READS, History};
use crate::plan::{Plan, Pruner, VectorFileSizes};
use crate::query::{BoundQuery, FileSchemas};

impl Split {
    /// Takes over a split that Java Paimon planned for a batch read.
    ///
    /// `bytes` are those of `DataSplit.serialize` or `SplitSerializer.serialize`. `schema` is the JSON of the
    /// `TableSchema` that it was planned in. `options` give the columns, string types, filter and limit, as for
    /// [`Table::plan`](crate::Table::plan). Java's own filter and projection are not part of its split.
    ///
    /// No snapshot or manifest is opened. `storage` is asked only for the schemas of files that were written in
    /// another, and for the sizes of the files of deletion vectors. Any other kind of split, such as a streaming one
    /// or one with row-level authorisation, is an error of the kind `Unsupported`.
    ///
    /// A split names the files to read, so take one only from a planner that you trust.
    pub fn from_java(storage: &Storage, bytes: &[u8], schema: &str, options: &ScanOptions) -> Task<Self> {
        let files = Files::new(storage, Arc::default());
        let bytes = Bytes::copy_from_slice(bytes);
        let schema = schema.to_owned();
        let options = options.clone();
        let meter = Meter { host: options.host().for_new_scan(), ..Meter::default() };
        metered_task(meter, Arc::default(), async move {
            let split = JavaSplit::parse(&bytes)?;
            let schema = Arc::new(parse_schema(&schema)?);
            options.refuse_positions("table")?;
            let bound = BoundQuery::new(&schema, options.query())?;
            let plan = plan(&split, &bound, &files).await.at(&Location::from(&split.bucket_path))?;
            let scan = PlannedScan { schema, file_schemas: Arc::new(plan.schemas), query: bound.query };
            Ok(Self::of_rows(Arc::new(scan), plan.parts))
        })
    }
}

fn parse_schema(json: &str) -> Result<TableSchema> {
    // The options that chose the snapshot have done their work in Java.
    let schema = TableSchema::parse(json.as_bytes())?.without_scan_selectors();
    schema.options().check_supported()?;
    if schema.id == 0 {
        return Ok(schema);
    }
    // Only the older schemas tell which constraints hold. Those of a split's own files would give each split of a
    // scan another Arrow schema.
    schema.allowing_all_nulls()
}

async fn plan(split: &JavaSplit, bound: &BoundQuery, files: &Files) -> Result<Plan> {
    let bucket = Arc::new(describe_bucket(split, &bound.schema)?);
    let pruner = Pruner::new(bound);
    let (schemas, vector_file_sizes) =
        try_join!(file_schemas(split, &bound.schema, files), vector_file_sizes(split, &bucket, files))?;
    Plan::of_java_split(split, &bucket, schemas, &vector_file_sizes, &pruner)
}

fn describe_bucket(split: &JavaSplit, schema: &Arc<TableSchema>) -> Result<Bucket> {
    let types: Vec<_> = schema.partition_fields().into_iter().map(|field| &field.ty).collect();
    let partition = split.partition.values(&types).map_err(|error| error.within("the split's partition"))?;
    Ok(Bucket {
        folder: split.bucket_path.clone(),
        partition,
        partition_path: layout::partition_path(split, schema).to_owned(),
        number: split.bucket,
        // Only lookups use it.
        total_buckets: None,
        search: Arc::new(FolderSearch::new(schema.clone())),
    })
}

async fn file_schemas(split: &JavaSplit, schema: &Arc<TableSchema>, files: &Files) -> Result<FileSchemas> {
    let mut schemas = FileSchemas::from([(schema.id, schema.clone())]);
    let mut other_ids: BTreeSet<_> = split.files.iter().map(|file| file.entry.schema_id).collect();
    other_ids.remove(&schema.id);
    if other_ids.is_empty() {
        return Ok(schemas);
    }
    let folder = layout::metadata_folder(split, schema)?;
    let history = History { files, folder: &folder };
    let mut others = stream::iter(other_ids).map(|id| history.schema(id)).buffered(CONCURRENT_READS);
    while let Some(other) = others.try_next().await? {
        schemas.insert(other.id, Arc::new(other));
    }
    Ok(schemas)
}

async fn vector_file_sizes(split: &JavaSplit, bucket: &Bucket, files: &Files) -> Result<VectorFileSizes> {
    let vectors = split.files.iter().filter_map(|file| file.vector.as_ref());
    let paths: BTreeSet<String> = vectors.map(|vector| vector.path.clone()).collect();
    let measure = |path: String| async move {
        let size = vector_file_size(&path, bucket, files).await?;
        Ok((path, size))
    };
    stream::iter(paths).map(measure).buffered(CONCURRENT_READS).try_collect().await
}

async fn vector_file_size(path: &str, bucket: &Bucket, files: &Files) -> Result<u64> {
    let measure = |location: Location| async move { files.size(&location).await.at(&location) };
    let size = bucket.read_vector_file(path, files, measure).await;
    size.map_err(|error| or_expired(error.noting("it holds deletion vectors")))
}
