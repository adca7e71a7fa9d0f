//! Some rows of one file, and reading many of those.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use pagehop_base::{Error, Result, SkipReason};
use pagehop_predicate::Verdict;
use pagehop_row_ranges::{FileRow, RowSelection};
use pagehop_storage::{Files, Location};

use super::bound::BoundQuery;
use super::footer::Footer;
use super::mapping::NameMapping;
use super::partition::Partitions;
use super::prune::Pruner;
use crate::{
    FileFormat, FileTask, FormatFile, Order, Packable, Rows, ScanContext, ShapedBatches, ShapedFile, Share,
    count_rows, limited, read_files, read_parts,
};

/// For a file whose footer was not read. It only sways how finely the file is cut.
const GUESSED_ROW_BYTES: u64 = 32;

/// A file as it was planned.
#[derive(Clone)]
pub(super) struct PlannedFile {
    /// Absolute.
    pub(super) location: Location,
    pub(super) size: u64,
    pub(super) partitions: Partitions,
    /// Whether its partitions alone prove that every row passes the planned filter.
    pub(super) passes_whole: bool,
    /// `None` if its footer was not read.
    pub(super) content: Option<Content>,
    /// `None` also in a split that has been serialised.
    pub(super) footer: Option<Arc<Footer>>,
}

/// What a footer said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Content {
    pub(super) rows: u64,
    pub(super) fingerprint: u64,
}

#[derive(Clone)]
pub(super) struct Part {
    pub(super) file: Arc<PlannedFile>,
    pub(super) extent: Extent,
}

/// Which rows of a file.
#[derive(Clone, Debug)]
pub(super) enum Extent {
    Whole,
    Rows(Range<u64>),
    /// For a file whose footer was not read. Its reader finds the rows.
    Share(Share),
}

impl PlannedFile {
    fn estimated_rows(&self) -> u64 {
        self.content.map_or(self.size / GUESSED_ROW_BYTES, |content| content.rows)
    }

    /// The same file under a further filter. `None` if its partitions fail that.
    pub(super) fn filtered(self: &Arc<Self>, pruner: &Pruner) -> Option<Arc<Self>> {
        match pruner.verdict(&self.partitions) {
            Verdict::Never => None,
            Verdict::Maybe if self.passes_whole => {
                Some(Arc::new(Self { passes_whole: false, ..(**self).clone() }))
            }
            _ => Some(self.clone()),
        }
    }

    /// Fails if it is no longer the file that was planned, of which the parts could miss rows or repeat them.
    pub(super) async fn open(&self, format: &dyn FileFormat, files: &Files) -> Result<Arc<dyn FormatFile>> {
        let changed = || {
            let cause = "the file has changed since the scan was planned";
            Error::from(io::Error::new(io::ErrorKind::StaleNetworkFileHandle, cause))
                .in_file(&self.location.to_string())
        };
        let location = self.location.clone().with_size(self.size);
        let opened = match self.footer.as_ref().and_then(|footer| footer.kept.as_ref()) {
            Some(closed) => closed.reopen(files, &location).await,
            None => format.open(files, &location).await,
        };
        let file = opened.map_err(|error| match error.io_kind() {
            // It has another size.
            Some(io::ErrorKind::InvalidData | io::ErrorKind::StaleNetworkFileHandle) => changed(),
            _ => error,
        })?;
        if self.content.is_some_and(|content| content.fingerprint != file.fingerprint()) {
            return Err(changed());
        }
        Ok(file)
    }
}

impl Part {
    pub(super) fn whole(file: &Arc<PlannedFile>) -> Self {
        Self { file: file.clone(), extent: Extent::Whole }
    }

    pub(super) fn with_rows(&self, rows: Range<u64>) -> Self {
        Self { file: self.file.clone(), extent: Extent::Rows(rows) }
    }

    /// The positions of its rows, if the footer was read.
    pub(super) fn rows(&self) -> Option<Range<u64>> {
        match &self.extent {
            Extent::Whole => Some(0..self.file.content?.rows),
            Extent::Rows(rows) => Some(rows.clone()),
            Extent::Share(_) => None,
        }
    }

    /// Before the filter.
    pub(super) fn estimated_rows(&self) -> u64 {
        match &self.extent {
            Extent::Whole => self.file.estimated_rows(),
            Extent::Rows(rows) => rows.end - rows.start,
            Extent::Share(share) => share.len_of(self.file.estimated_rows()),
        }
    }

    /// After the filter, if that is known without reading.
    pub(super) fn exact_rows(&self) -> Option<u64> {
        let rows = self.rows()?;
        (self.file.passes_whole || rows.is_empty()).then_some(rows.end - rows.start)
    }
}

impl Packable for Part {
    fn stored_bytes(&self) -> u64 {
        match &self.extent {
            Extent::Whole => self.file.size,
            Extent::Share(share) => share.len_of(self.file.size),
            Extent::Rows(_) => {
                let fraction = self.estimated_rows() as f64 / self.file.estimated_rows().max(1) as f64;
                (fraction * self.file.size as f64) as u64
            }
        }
    }

    fn divisible_rows(&self) -> Option<u64> {
        matches!(self.extent, Extent::Whole).then(|| self.file.estimated_rows())
    }

    fn share(&self, share: Share) -> Self {
        match &self.file.footer {
            Some(footer) => self.with_rows(footer.layout.rows_of(share)),
            None => Self { file: self.file.clone(), extent: Extent::Share(share) },
        }
    }
}

/// Reads parts under one query.
#[derive(Clone)]
pub(super) struct PartReader {
    pub(super) format: Arc<dyn FileFormat>,
    pub(super) query: Arc<BoundQuery>,
}

impl PartReader {
    /// The rows of `parts`, up to the query's limit.
    pub(super) fn read(&self, parts: Vec<Part>, context: ScanContext, order: Order) -> Rows {
        let metrics = context.metrics.clone();
        let reader = self.clone();
        let read_in_turn = move |parts: Vec<Part>, context| {
            let tasks = parts.into_iter().map(|part| PartTask { reader: reader.clone(), part });
            read_files(tasks.collect(), context)
        };
        let rows = read_parts(parts, context, order, u64::MAX, read_in_turn);
        limited(rows, self.query.limit, metrics)
    }

    /// How many rows of `parts` pass, up to the query's limit. The query should return no column.
    pub(super) async fn count(&self, parts: Vec<Part>, context: ScanContext) -> Result<u64> {
        let mut count = 0_u64;
        let mut unknown = Vec::new();
        for part in parts {
            match part.exact_rows() {
                Some(rows) => count = count.saturating_add(rows),
                None => unknown.push(part),
            }
        }
        count_rows(count, self.read(unknown, context, Order::AsReady), self.query.limit).await
    }

    /// Opens a part's file and works out its scan.
    pub(super) async fn shape(&self, part: &Part, files: &Files) -> Result<ShapedFile> {
        let file = part.file.open(&*self.format, files).await?;
        let rows = match &part.extent {
            Extent::Whole => None,
            Extent::Rows(rows) => Some(rows.clone()),
            Extent::Share(share) => Some(file.layout().rows_of(*share)),
        };
        let mut selection = RowSelection::default();
        if let Some(rows) = rows {
            selection
                .keep([FileRow(rows.start)..FileRow(rows.end)].into_iter().collect(), SkipReason::Ranges);
        }
        self.shape_selection(&part.file, file, selection)
    }

    /// Works out the scan of some rows of a file that is open.
    pub(super) fn shape_selection(
        &self,
        planned: &PlannedFile,
        file: Arc<dyn FormatFile>,
        selection: RowSelection,
    ) -> Result<ShapedFile> {
        let mapping = NameMapping::new(&self.query, &file, &planned.partitions);
        let mapping = mapping.map_err(|error| error.in_file(file.name()))?;
        self.query.shaper.shape(file, Arc::new(mapping), selection)
    }
}

struct PartTask {
    reader: PartReader,
    part: Part,
}

impl FileTask for PartTask {
    fn location(&self) -> Location {
        self.part.file.location.clone()
    }

    fn stored_rows(&self) -> u64 {
        self.part.estimated_rows()
    }

    async fn start(self, context: ScanContext) -> Result<ShapedBatches> {
        let shaped = self.reader.shape(&self.part, &context.files).await?;
        // The rows outside this part are not skipped: another part reads them.
        Ok(shaped.scan(self.reader.query.limit, &context)?.not_counting_rows(&[SkipReason::Ranges]))
    }
}
