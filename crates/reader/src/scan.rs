use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use pagehop_base::{Error, Result, SharedMetrics, SkipReason};
use pagehop_decode::{Cpu, Matcher};
use pagehop_predicate::{Domain, Filter, Test};

use crate::schema::{LeafColumn, Node, Output, Shape};
use crate::{FileMetadata, Query};

/// Scan options bound to one file's columns. Planners and readers on any thread share it.
pub struct Scan {
    pub(crate) file: Arc<FileMetadata>,
    pub(crate) options: Query,
    pub(crate) cpu: Cpu,
    /// The leaves in use: first the `output_columns` that are returned, then those only tested.
    pub(crate) columns: Vec<ScanColumn>,
    pub(crate) output_columns: usize,
    pub(crate) outputs: Vec<Arc<Output>>,
    /// A row passes the filter if it passes every stage. Their leaves are positions in `tests`.
    pub(crate) stages: Vec<Stage>,
    pub(crate) tests: Vec<ScanTest>,
    schema: SchemaRef,
    metrics: SharedMetrics,
    /// How many rows the filter has been run on, and how many of them passed.
    pub(crate) tested_rows: AtomicU64,
    pub(crate) passed_rows: AtomicU64,
}

pub(crate) struct ScanColumn {
    pub(crate) stored: LeafColumn,
    /// Whether it is returned within a struct or list.
    pub(crate) is_nested: bool,
    /// How many tests and outputs read it.
    pub(crate) readers: usize,
}

pub(crate) struct Stage {
    pub(crate) filter: Filter<usize>,
    /// The scan's columns that it tests.
    pub(crate) columns: Vec<usize>,
}

/// A node that a predicate tests, as one of the scan's columns and a definition level in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tested {
    pub(crate) column: usize,
    pub(crate) defined: u8,
}

pub(crate) struct ScanTest {
    pub(crate) test: Test<Tested>,
    pub(crate) matcher: Arc<Matcher>,
    /// What to look for in bloom filters, worked out when the first is met. `None` if they cannot help.
    pub(crate) probes: OnceLock<Option<Vec<Vec<u8>>>>,
}

impl Scan {
    /// Checks `options` against the file's schema. Nothing is read.
    pub fn new(file: Arc<FileMetadata>, options: &Query) -> Result<Self> {
        if options.file_names.is_some() {
            return Err(Error::invalid("a column of file names is for tables, not for a single file"));
        }
        let mut binder = Binder { file: &file, options, columns: Vec::new(), by_leaf: HashMap::new() };
        let outputs = binder.outputs()?;
        let output_columns = binder.columns.len();
        let (stages, tests) = binder.filter()?;
        let columns = binder.columns;

        let mut fields: Vec<_> = outputs.iter().map(|output| output.field.clone()).collect();
        if let Some(name) = &options.row_numbers {
            if fields.iter().any(|field| field.name() == name) {
                return Err(Error::invalid(format!(
                    "row numbers cannot be named {name:?}, as a returned column is"
                )));
            }
            fields.push(Arc::new(Field::new(name, DataType::Int64, false)));
        }
        // The file's own metadata describes all of its columns, so it goes only with all of them.
        let metadata = options.columns.is_none().then(|| file.schema.arrow.metadata().clone());
        let schema = Arc::new(Schema::new_with_metadata(fields, metadata.unwrap_or_default()));
        let (cpu, options) = (Cpu::from_environment().map_err(Error::invalid)?, options.clone());
        Ok(Self {
            file,
            options,
            cpu,
            columns,
            output_columns,
            outputs,
            stages,
            tests,
            schema,
            metrics: SharedMetrics::default(),
            tested_rows: AtomicU64::new(0),
            passed_rows: AtomicU64::new(0),
        })
    }

    /// The schema of the batches.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// What has been done so far. The driver adds the rows returned and the reads made.
    pub fn metrics(&self) -> &SharedMetrics {
        &self.metrics
    }

    /// Closes the account once all planners and readers are gone: any other row was beyond the limit.
    pub fn finish(&self) {
        self.metrics.with(|metrics| {
            metrics.rows_passed = self.file.row_count();
            let unreached = metrics.rows_passed.saturating_sub(metrics.rows + metrics.rows_skipped.total());
            metrics.rows_skipped.add(SkipReason::Limit, unreached);
        });
    }

    /// How many threads are to decode: those asked for, unless the file cannot occupy them.
    pub fn threads(&self) -> usize {
        const MIN_ROWS_PER_THREAD: u64 = 1024;
        const MAX_THREADS: u64 = 1024;
        let useful = (self.file.row_count() / MIN_ROWS_PER_THREAD).max(self.file.group_count() as u64);
        self.options.threads.min(useful.clamp(1, MAX_THREADS) as usize)
    }

    /// What was asked for.
    pub fn query(&self) -> &Query {
        &self.options
    }

    /// The most rows to return.
    pub fn limit(&self) -> u64 {
        self.options.limit.unwrap_or(u64::MAX)
    }
}

struct Binder<'a> {
    file: &'a FileMetadata,
    options: &'a Query,
    columns: Vec<ScanColumn>,
    by_leaf: HashMap<usize, usize>,
}

impl Binder<'_> {
    fn column_for(&mut self, leaf: usize) -> Result<usize> {
        if let Some(&column) = self.by_leaf.get(&leaf) {
            return Ok(column);
        }
        self.columns.push(ScanColumn {
            stored: LeafColumn::new(self.file, leaf, self.options)?,
            is_nested: false,
            readers: 0,
        });
        self.by_leaf.insert(leaf, self.columns.len() - 1);
        Ok(self.columns.len() - 1)
    }

    fn outputs(&mut self) -> Result<Vec<Arc<Output>>> {
        let schema = &self.file.schema;
        let named: Vec<(usize, &Node)> = match &self.options.columns {
            Some(names) => names.iter().map(|name| schema.find_dotted(name)).collect::<Result<_>>()?,
            None => schema.roots.iter().enumerate().collect(),
        };
        let leaves: BTreeSet<usize> = named.iter().flat_map(|(_, node)| node.leaves.clone()).collect();
        let mut outputs = Vec::new();
        // For each top-level column: its output, and whether it has been named whole.
        let mut placed: HashMap<usize, (Arc<Output>, bool)> = HashMap::new();
        for (index, node) in named {
            let root = &schema.roots[index];
            let is_whole = std::ptr::eq(root, node);
            if let Some((output, was_whole)) = placed.get_mut(&index) {
                outputs.extend((is_whole && *was_whole).then(|| output.clone()));
                *was_whole |= is_whole;
            } else if let Some(output) = self.output(root, &leaves)?.map(Arc::new) {
                outputs.push(output.clone());
                placed.insert(index, (output, is_whole));
            }
        }
        Ok(outputs)
    }

    fn output(&mut self, root: &Node, leaves: &BTreeSet<usize>) -> Result<Option<Output>> {
        Output::project(root, &mut |leaf| {
            let Some(index) = leaves.contains(&leaf).then(|| self.column_for(leaf)).transpose()? else {
                return Ok(None);
            };
            let column = &mut self.columns[index];
            (column.is_nested, column.readers) = (!matches!(root.shape, Shape::Leaf), 1);
            Ok(Some((index, column.stored.returned.clone())))
        })
    }

    fn filter(&mut self) -> Result<(Vec<Stage>, Vec<ScanTest>)> {
        let Some(predicate) = &self.options.filter else { return Ok(Default::default()) };
        let filter = predicate.bind(&mut |name| {
            let node = self.file.schema.find_column(name)?;
            // Any leaf shows where a struct or list is null, so prefer one that is read anyway.
            let leaf =
                node.leaves.clone().find(|leaf| self.by_leaf.contains_key(leaf)).unwrap_or(node.leaves.start);
            let column = self.column_for(leaf)?;
            let domain = if matches!(node.shape, Shape::Leaf) {
                self.columns[column].stored.domain
            } else {
                Domain::Unordered
            };
            Ok::<_, Error>((Tested { column, defined: node.defined }, domain))
        })?;

        let mut tests = Vec::new();
        let mut stage = |filter: Filter<Test<Tested>>| {
            let mut columns = BTreeSet::new();
            let filter = filter.map(&mut |test| {
                columns.insert(test.column.column);
                tests.push(test);
                tests.len() - 1
            });
            Stage { filter, columns: columns.into_iter().collect() }
        };
        let stages = match filter {
            Filter::All(parts) => parts.into_iter().map(stage).collect(),
            other => vec![stage(other)],
        };
        Ok((stages, tests.into_iter().map(|test| self.prepare(test)).collect::<Result<_>>()?))
    }

    fn prepare(&mut self, test: Test<Tested>) -> Result<ScanTest> {
        let column = &mut self.columns[test.column.column];
        column.readers += 1;
        let matcher = Matcher::new(column.stored.leaf.clone(), test.column.defined, &test.values, test.null);
        let matcher = matcher.map_err(|error| error.in_column(&column.stored.path))?;
        Ok(ScanTest { test, matcher: Arc::new(matcher), probes: OnceLock::new() })
    }
}
