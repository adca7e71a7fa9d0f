//! A request bound to the columns of a file's schema.
//!
//! Binding prepares every test of the filter, which is slow for a long `IN` list. So it depends on
//! nothing but the schema, and one binding serves every file that has the same.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use pagehop_base::{ArrowTypes, Error, Result};
use pagehop_decode::{Cpu, Matcher};
use pagehop_predicate::{Column, Domain, Filter, RowFilter, RowTest, Test};

use crate::FileMetadata;
use crate::schema::{LeafColumn, Nesting, Node, Output};

/// What is asked of a file, apart from which of its rows.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The columns to return, or `None` for all. A path passes through lists and maps.
    pub columns: Option<&'a [Column]>,
    /// Bound in the domains that [`FileMetadata::domain`] gives. Its only row tests are callbacks that must
    /// be true, each a part of the top-level `AND`.
    pub filter: &'a Filter<Test<Column>>,
    /// The name of a last column with each row's position in the file.
    pub row_numbers: Option<&'a str>,
    /// The types to return, where there is a choice.
    pub types: ArrowTypes,
    /// Whether to believe statistics, bloom filters and page indexes.
    pub use_indexes: bool,
}

/// A [`Request`] in terms of leaf columns.
pub struct Binding {
    pub(crate) cpu: Cpu,
    /// The leaves in use: first the `output_columns` that are returned, then those only tested.
    pub(crate) columns: Vec<ScanColumn>,
    pub(crate) output_columns: usize,
    pub(crate) outputs: Vec<Arc<Output>>,
    /// A row passes the filter if it passes every stage. Their leaves are positions in `tests`.
    pub(crate) stages: Vec<Stage>,
    pub(crate) tests: Vec<ScanTest>,
    pub(crate) has_row_numbers: bool,
    pub(crate) use_indexes: bool,
    schema: SchemaRef,
}

/// A leaf that the scan reads.
pub(crate) struct ScanColumn {
    pub(crate) stored: LeafColumn,
    /// Whether it is returned within a struct or list.
    pub(crate) is_nested: bool,
    /// How many tests and outputs read it.
    pub(crate) readers: usize,
    /// The stages of the filter that test it.
    pub(crate) stages: Vec<usize>,
}

impl ScanColumn {
    /// Whether the filter reads it.
    pub(crate) fn is_tested(&self) -> bool {
        !self.stages.is_empty()
    }
}

/// One of the parts that the filter joins with `AND`.
pub(crate) struct Stage {
    pub(crate) filter: Filter<usize>,
    /// The scan's columns that it tests.
    pub(crate) columns: Vec<usize>,
    /// Set if the stage is a row filter, whose leaves are the `columns` in their order.
    pub(crate) callback: Option<Callback>,
}

/// A row filter, and how to build its batches.
pub(crate) struct Callback {
    pub(crate) filter: RowFilter,
    pub(crate) schema: SchemaRef,
    /// These number the leaves by their positions among the stage's columns.
    pub(crate) outputs: Vec<Arc<Output>>,
    /// For each of the stage's columns, whether it lies within a struct or list.
    pub(crate) is_nested: Vec<bool>,
}

/// A node that a predicate tests, as one of the scan's columns and a definition level in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tested {
    pub(crate) column: usize,
    pub(crate) defined: u8,
}

/// One leaf of the filter, ready to be run on pages.
pub(crate) struct ScanTest {
    pub(crate) test: Test<Tested>,
    pub(crate) matcher: Arc<Matcher>,
    /// What to look for in bloom filters, worked out when the first is met. `None` if they cannot help.
    pub(crate) probes: OnceLock<Option<Vec<Vec<u8>>>>,
}

impl ScanTest {
    /// The scan's column that it reads.
    pub(crate) fn column(&self) -> usize {
        self.test.column.column
    }
}

impl Binding {
    /// Checks `request` against the file's schema. Nothing is read.
    pub fn new(file: &FileMetadata, request: Request) -> Result<Self> {
        Self::with_int96_units(file, request, &HashMap::new())
    }

    /// The same, where INT96 values at or below some paths have a unit of their own.
    pub fn with_int96_units(
        file: &FileMetadata,
        request: Request,
        units: &HashMap<Column, TimeUnit>,
    ) -> Result<Self> {
        let mut int96_units = HashMap::new();
        for (path, &unit) in units {
            let (_, node) = file.schema.find_projected(path)?;
            int96_units.extend(node.leaves.clone().map(|leaf| (leaf, unit)));
        }
        let mut binder = Binder {
            file,
            types: request.types,
            int96_units,
            columns: Vec::new(),
            by_leaf: HashMap::new(),
            tests: Vec::new(),
        };
        let Projection { outputs, is_nested, .. } = binder.project(request.columns)?;
        // They are the first to be added, so their positions are those among the scan's columns.
        for (column, is_nested) in binder.columns.iter_mut().zip(is_nested) {
            column.is_nested = is_nested;
        }
        let output_columns = binder.columns.len();
        let stages = binder.stages(request.filter)?;

        let mut fields: Vec<_> = outputs.iter().map(|output| output.field.clone()).collect();
        if let Some(name) = request.row_numbers {
            if fields.iter().any(|field| field.name() == name) {
                let cause = format!("row numbers cannot be named {name:?}, as a returned column is");
                return Err(Error::invalid(cause));
            }
            fields.push(Arc::new(Field::new(name, DataType::Int64, false)));
        }
        let mut schema = Schema::new(fields);
        // The file's own metadata describes all of its columns, so it goes only with all of them.
        if request.columns.is_none() {
            schema = schema.with_metadata(file.schema.arrow.metadata().clone());
        }
        Ok(Self {
            cpu: Cpu::from_environment().map_err(Error::invalid)?,
            columns: binder.columns,
            output_columns,
            outputs,
            stages,
            tests: binder.tests,
            has_row_numbers: request.row_numbers.is_some(),
            use_indexes: request.use_indexes,
            schema: Arc::new(schema),
        })
    }

    /// The schema of the batches.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The path of a leaf that its filter reads and that it does not return, if there is one.
    pub fn first_column_only_tested(&self) -> Option<&str> {
        self.columns.get(self.output_columns).map(|column| column.stored.path.as_str())
    }

    /// Whether the file's statistics and indexes are believed.
    pub fn uses_indexes(&self) -> bool {
        self.use_indexes
    }
}

impl FileMetadata {
    /// What a column that a predicate names holds, as far as comparing goes.
    pub fn domain(&self, column: &Column, types: ArrowTypes) -> Result<Domain> {
        let node = self.schema.find_column(column)?;
        if !matches!(node.nesting, Nesting::Leaf) {
            return Ok(Domain::Unordered);
        }
        self.schema.stored.check_readable(node.leaves.start)?;
        Ok(LeafColumn::new(self, node.leaves.start, types)?.domain)
    }
}

/// Gathers the leaves and the tests that a request uses.
struct Binder<'a> {
    file: &'a FileMetadata,
    types: ArrowTypes,
    /// For some of the file's leaves, in place of the unit in `types`.
    int96_units: HashMap<usize, TimeUnit>,
    columns: Vec<ScanColumn>,
    /// The position in `columns` of each of the file's leaves that is there.
    by_leaf: HashMap<usize, usize>,
    tests: Vec<ScanTest>,
}

/// Some top-level columns, and the leaves that they are built from.
#[derive(Default)]
struct Projection {
    outputs: Vec<Arc<Output>>,
    /// For each leaf, the scan's column.
    columns: Vec<usize>,
    /// For each leaf, whether it lies within a struct or list.
    is_nested: Vec<bool>,
}

impl Binder<'_> {
    /// The scan's column for one of the file's leaves, which is added if it is new.
    fn column_for(&mut self, leaf: usize) -> Result<usize> {
        if let Some(&column) = self.by_leaf.get(&leaf) {
            return Ok(column);
        }
        let int96_unit = self.int96_units.get(&leaf).copied().or(self.types.int96_unit);
        let stored = LeafColumn::new(self.file, leaf, ArrowTypes { int96_unit, ..self.types })?;
        self.by_leaf.insert(leaf, self.columns.len());
        self.columns.push(ScanColumn { stored, is_nested: false, readers: 0, stages: Vec::new() });
        Ok(self.columns.len() - 1)
    }

    /// One output for each top-level column that a path leads into, and another each time that it is named whole again.
    fn project(&mut self, paths: Option<&[Column]>) -> Result<Projection> {
        let schema = &self.file.schema;
        let named: Vec<(usize, &Node)> = match paths {
            Some(paths) => paths.iter().map(|path| schema.find_projected(path)).collect::<Result<_>>()?,
            None => schema.roots.iter().enumerate().collect(),
        };
        let leaves: BTreeSet<usize> = named.iter().flat_map(|(_, node)| node.leaves.clone()).collect();
        let mut projection = Projection::default();
        // For each top-level column: its output, and whether it has been named whole.
        let mut placed: HashMap<usize, (Arc<Output>, bool)> = HashMap::new();
        for (index, node) in named {
            let root = &schema.roots[index];
            let is_whole = std::ptr::eq(root, node);
            if let Some((output, was_whole)) = placed.get_mut(&index) {
                if is_whole && *was_whole {
                    projection.outputs.push(output.clone());
                }
                *was_whole |= is_whole;
            } else if let Some(output) = self.output(root, &leaves, &mut projection)? {
                let output = Arc::new(output);
                projection.outputs.push(output.clone());
                placed.insert(index, (output, is_whole));
            }
        }
        Ok(projection)
    }

    fn output(
        &mut self,
        root: &Node,
        leaves: &BTreeSet<usize>,
        projection: &mut Projection,
    ) -> Result<Option<Output>> {
        Output::project(root, &mut |leaf| {
            if !leaves.contains(&leaf) {
                return Ok(None);
            }
            let index = self.column_for(leaf)?;
            let column = &mut self.columns[index];
            column.readers += 1;
            projection.columns.push(index);
            projection.is_nested.push(!matches!(root.nesting, Nesting::Leaf));
            Ok(Some((projection.columns.len() - 1, column.stored.returned.clone())))
        })
    }

    fn stages(&mut self, filter: &Filter<Test<Column>>) -> Result<Vec<Stage>> {
        let parts = match filter {
            Filter::All(parts) => parts,
            other => std::slice::from_ref(other),
        };
        let mut stages = Vec::new();
        for part in parts {
            let stage = self.stage(part)?;
            for &column in &stage.columns {
                self.columns[column].stages.push(stages.len());
            }
            stages.push(stage);
        }
        Ok(stages)
    }

    fn stage(&mut self, part: &Filter<Test<Column>>) -> Result<Stage> {
        let first_test = self.tests.len();
        let filter = part.try_map(&mut |test| self.add_test(test))?;
        if let Filter::Rows(test) = part
            && let RowTest::Callback { filter: row_filter, outcome: true } = &**test
        {
            let Projection { outputs, columns, is_nested } = self.project(Some(row_filter.columns()))?;
            let fields: Vec<_> = outputs.iter().map(|output| output.field.clone()).collect();
            let schema = Arc::new(Schema::new(fields));
            let callback = Callback { filter: row_filter.clone(), schema, outputs, is_nested };
            return Ok(Stage { filter, columns, callback: Some(callback) });
        }
        assert!(part.row_tests().is_empty(), "other row tests have been made into callbacks");
        let columns: BTreeSet<_> = self.tests[first_test..].iter().map(ScanTest::column).collect();
        Ok(Stage { filter, columns: columns.into_iter().collect(), callback: None })
    }

    /// Prepares a test, and returns its position in `tests`.
    fn add_test(&mut self, test: &Test<Column>) -> Result<usize> {
        let node = self.file.schema.find_column(&test.column)?;
        let stored = &self.file.schema.stored;
        // Any leaf shows where a struct or list is null, so prefer one that is read anyway.
        let leaf_in_use = node.leaves.clone().find(|leaf| self.by_leaf.contains_key(leaf));
        let readable_leaf = || node.leaves.clone().find(|leaf| stored.check_readable(*leaf).is_ok());
        let leaf = leaf_in_use.or_else(readable_leaf).unwrap_or(node.leaves.start);
        // Statistics may settle a test before any chunk is opened, which is where a returned leaf is refused.
        stored.check_readable(leaf)?;
        let index = self.column_for(leaf)?;
        let column = &mut self.columns[index];
        column.readers += 1;

        let leaf = column.stored.leaf.clone();
        let matcher = match &test.pattern {
            Some(pattern) => Ok(Matcher::for_pattern(leaf, pattern.clone())),
            None => Matcher::new(leaf, node.defined, &test.values, test.null),
        };
        let matcher = matcher.map_err(|error| error.in_column(&column.stored.path))?;
        let tested = Tested { column: index, defined: node.defined };
        self.tests.push(ScanTest {
            test: test.on(tested),
            matcher: Arc::new(matcher),
            probes: OnceLock::new(),
        });
        Ok(self.tests.len() - 1)
    }
}
