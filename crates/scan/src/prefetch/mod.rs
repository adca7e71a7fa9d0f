//! Fetching a remote file's pages ahead of their reader, within the scan's memory.
//!
//! Windows are requested a stretch at a time, so that a column's pages join into few requests. Each
//! window keeps the requests that it needs alive, so a slow consumer stops the fetching by itself.
//!
//! ```text
//!  planned ──all columns────────────────────────────────────────────► Ready
//!     └─────tested columns──► Untested ──filter──► Sieved ──the rest──┘
//! ```

mod blocks;
mod filter_first;
mod indexes;
mod prefetched;
mod walk;

use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use pagehop_base::Result;
use pagehop_reader::{Columns, Planner, Scan, Window};
use pagehop_storage::{Account, Object, Request, Wanted};

pub(crate) use self::blocks::Blocks;
use self::filter_first::FilterFirst;
use self::indexes::Planning;
pub(crate) use self::prefetched::Prefetched;
use self::prefetched::overlapping;
use self::walk::ReadAhead;
use crate::driver::Driver;
use crate::windows::{Job, Lane, yield_once};

/// Longer stretches save few requests, and delay the first batch.
const MAX_STRETCH: u64 = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Untested,
    Sieved,
    Ready,
}

struct Queued {
    window: Window,
    prefetched: Prefetched,
    step: Step,
    /// How many bytes it needed when last requested.
    len: u64,
}

/// Windows whose bytes are about to be requested together.
#[derive(Default)]
struct Stretch {
    wanted: Wanted,
    /// Each window's place in the queue, and its ranges.
    windows: Vec<(usize, Vec<Range<u64>>)>,
    /// The same, for those that open a row group's walks.
    openings: Vec<(usize, Vec<Range<u64>>)>,
    len: u64,
}

pub(crate) struct Lookahead {
    planning: Planning,
    /// How planning ended. An error waits until the windows before it have been read.
    ending: Option<Result<()>>,
    queue: VecDeque<Queued>,
    sieve: Lane,
    object: Object,
    account: Arc<Account>,
    /// How many bytes the account may hold, and how many this scan requests at a time.
    allowance: u64,
    share: u64,
    /// Under a limit, no more is fetched ahead than has been read, since the scan may end at any row.
    earned: u64,
    /// The row group of the last window queued, and its walks.
    group: Option<(usize, Prefetched)>,
    /// What was last requested for a window, which has its dictionaries and the pages that reach into the next.
    latest: Vec<Request>,
    filter_first: FilterFirst,
}

impl Lookahead {
    pub(crate) fn new(scan: &Arc<Scan>, driver: Driver) -> Self {
        let query = scan.query();
        let (ending, queue, group, latest, filter_first) = Default::default();
        Self {
            sieve: Lane::new(scan, driver.sibling()),
            object: driver.object.clone(),
            account: driver.account.clone(),
            planning: Planning::new(Planner::new(scan.clone()).looking_ahead(), driver),
            // Pages keep their requests alive a little longer, and the allocator wastes some more.
            allowance: query.memory / 3,
            share: query.memory / 9 / query.sharers,
            earned: if query.limit.is_some() && query.filter.is_some() { 0 } else { u64::MAX },
            ending,
            queue,
            group,
            latest,
            filter_first,
        }
    }

    pub(crate) fn stop(&mut self) {
        self.planning.planner.stop();
        (self.ending, self.group) = (Some(Ok(())), None);
        self.queue.clear();
        self.latest.clear();
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Job>> {
        loop {
            match self.queue.front().map(|queued| queued.step) {
                Some(Step::Ready) => {
                    self.request_ahead();
                    let next = self.queue.pop_front();
                    self.earned = self.earned.saturating_add(next.as_ref().map_or(0, |queued| queued.len));
                    return Ok(next.map(|queued| (queued.window, queued.prefetched)));
                }
                Some(Step::Sieved) => _ = self.request_sieved(),
                Some(Step::Untested) => self.sieve_stretch().await?,
                None if self.request_planned() => {}
                None if self.ending.is_none() => self.planning.arrival().await?,
                None => return self.ending.replace(Ok(())).transpose().map(|_| None),
            }
        }
    }

    /// Requests as many stretches as there is memory for. True once nothing is left to request.
    pub(crate) fn request_ahead(&mut self) -> bool {
        while self.has_room(self.allowance) && self.request_sieved() {}
        // Windows that wait for the filter leave room for what they will need after it.
        let is_waiting = |this: &Self| this.queue.back().is_some_and(|queued| queued.step != Step::Ready);
        let is_probing = |this: &Self| is_waiting(this) && !this.queue[0].window.has_evidence();
        while !is_probing(self)
            && self.has_room(self.allowance >> u8::from(is_waiting(self)))
            && self.request_planned()
        {}
        self.ending.is_some() && self.queue.iter().all(|queued| queued.step == Step::Ready)
    }

    fn stretch_len(&self) -> u64 {
        self.share.min(MAX_STRETCH).min(self.earned)
    }

    fn has_room(&self, allowance: u64) -> bool {
        self.account.held() + self.stretch_len() < allowance.min(self.earned.saturating_mul(2))
    }

    /// Queues a stretch of new windows. False if there is none yet, or none any more.
    fn request_planned(&mut self) -> bool {
        let mut stretch = Stretch::default();
        while let Some(window) = self.next_planned() {
            let (saving, is_guess) = (window.likely_saving(), !window.has_evidence());
            let opening = self.enter_group(&window, saving);
            let prefetched = self.group.as_ref().map(|(_, shared)| shared.clone()).unwrap_or_default();
            // Two readers cannot share a walk.
            let is_late = self.filter_first.pays_for_pages(saving) && prefetched.walks.is_none();
            let step = if is_late { Step::Untested } else { Step::Ready };
            self.queue.push_back(Queued { window, prefetched, step, len: 0 });
            let columns = if step == Step::Ready { Columns::All } else { Columns::Tested };
            self.add_to(&mut stretch, self.queue.len() - 1, columns, opening);
            if stretch.len >= self.stretch_len() || is_late && is_guess {
                break;
            }
        }
        self.send(stretch)
    }

    fn next_planned(&mut self) -> Option<Window> {
        match self.ending.is_none().then(|| self.planning.poll())? {
            Poll::Ready(Ok(Some(window))) => return Some(window),
            Poll::Ready(end) => (self.ending, self.group) = (Some(end.map(drop)), None),
            Poll::Pending => {}
        }
        None
    }

    /// If `window` is the first of its row group: sets up its walks, and gives the first bytes of each.
    fn enter_group(&mut self, window: &Window, saving: u64) -> Vec<Range<u64>> {
        if self.group.as_ref().is_some_and(|(group, _)| *group == window.row_group()) {
            return Vec::new();
        }
        self.filter_first.enter_group(saving);
        // A walk that is not opened here is fetched only if a row passes.
        let is_late = FilterFirst::pays_for_walks(saving);
        let mut walks = ReadAhead::all(window.walks(), self.share);
        let opening = walks
            .iter_mut()
            .map(|walk| if walk.is_tested() || !is_late { walk.opening() } else { 0..0 })
            .collect();
        let walks = (!walks.is_empty()).then(|| Arc::new(Mutex::new(walks)));
        self.group = Some((window.row_group(), Prefetched { requests: Vec::new(), walks }));
        opening
    }

    /// Runs the filter on the stretch at the front of the queue, and drops the windows that it empties.
    async fn sieve_stretch(&mut self) -> Result<()> {
        let (mut place, mut len) = (0, 0);
        while len <= self.stretch_len()
            && self.queue.get(place).is_some_and(|queued| queued.step == Step::Untested)
            && let Some(queued) = self.queue.remove(place)
        {
            len += queued.len;
            yield_once().await;
            if let Some((window, prefetched)) = self.sieve.sieve((queued.window, queued.prefetched)).await? {
                self.queue.insert(place, Queued { window, prefetched, step: Step::Sieved, len: 0 });
                place += 1;
            }
        }
        self.earned = self.earned.saturating_add(len);
        Ok(())
    }

    /// Requests the returned columns of a stretch of filtered windows. False if there is none.
    fn request_sieved(&mut self) -> bool {
        let mut stretch = Stretch::default();
        for place in 0..self.queue.len() {
            if self.queue[place].step == Step::Sieved && stretch.len <= self.stretch_len() {
                self.queue[place].step = Step::Ready;
                self.add_to(&mut stretch, place, Columns::Returned, Vec::new());
            }
        }
        self.send(stretch)
    }

    fn add_to(&mut self, stretch: &mut Stretch, place: usize, columns: Columns, opening: Vec<Range<u64>>) {
        let len = |ranges: &[Range<u64>]| ranges.iter().map(|range| range.end - range.start).sum::<u64>();
        let queued = &mut self.queue[place];
        let forecast = queued.window.forecast(columns);

        let wanted = Wanted { once: forecast.pages, reusable: forecast.dictionaries };
        let known: HashSet<_> = stretch.wanted.reusable.iter().cloned().collect();
        let unknown: Vec<_> =
            wanted.reusable.iter().filter(|range| !known.contains(range)).cloned().collect();
        queued.len = len(&wanted.once) + len(&unknown) + len(&opening);
        stretch.len += queued.len;
        stretch.windows.push((place, wanted.ranges()));
        stretch.wanted.reusable.extend(unknown);
        stretch.wanted.once.extend(wanted.once.into_iter().chain(opening.iter().cloned()));
        stretch.openings.extend((!opening.is_empty()).then_some((place, opening)));
    }

    fn send(&mut self, stretch: Stretch) -> bool {
        let Some(&(last, _)) = stretch.windows.last() else { return false };
        let mut requests = std::mem::take(&mut self.latest);
        requests.extend(
            stretch.windows.iter().flat_map(|(place, _)| self.queue[*place].prefetched.requests.clone()),
        );
        let spare = self.allowance.saturating_sub(self.account.held() + stretch.len);
        requests.extend(self.object.request(&stretch.wanted, &requests, spare, &self.account));
        requests.sort_by_key(|request| (request.range().start, request.range().end));
        requests.dedup_by_key(|request| request.range().clone());

        for (place, ranges) in &stretch.windows {
            self.queue[*place].prefetched.requests = overlapping(&requests, ranges);
        }
        for (place, opening) in &stretch.openings {
            let mut walks = self.queue[*place].prefetched.walks();
            for (walk, range) in walks.iter_mut().flat_map(|walks| walks.iter_mut()).zip(opening) {
                walk.requests = overlapping(&requests, std::slice::from_ref(range));
            }
        }

        self.latest = self.queue[last].prefetched.requests.clone();
        true
    }
}
