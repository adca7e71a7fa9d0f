//! The queue of windows whose pages have been requested.
//!
//! Windows are requested a round at a time, so that a column's pages join into few requests. Each window keeps
//! the requests that it needs alive, so a slow consumer stops the fetching by itself.
//!
//! Where the filter is likely to make many pages needless, a window is filtered before its other columns are requested:
//!
//! ```text
//!  planned ──all columns are requested─────────────────────────────────────────────────────► Ready
//!     └─────the tested ones are──► Unfiltered ──a worker filters it──► Filtered ──the rest are──┘
//! ```

use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures::channel::oneshot;
use pagehop_base::Result;
use pagehop_reader::{Columns, Planner, Scan, Window};
use pagehop_storage::{Account, Object, Request, Wanted};

use super::filter_first::FilterFirst;
use super::planning::Planning;
use super::prefetched::{Prefetched, overlapping};
use super::read_ahead::ReadAhead;
use crate::driver::Driver;
use crate::job::{Job, RequestedWindow};

/// Larger rounds save few requests, and delay the first batch.
const MAX_ROUND_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unfiltered,
    Filtered,
    Ready,
}

struct QueuedWindow {
    requested: RequestedWindow,
    state: State,
    /// How many bytes it needed when last requested.
    bytes: u64,
}

/// Windows whose bytes are about to be requested together.
#[derive(Default)]
struct Round {
    wanted: Wanted,
    /// Each window's position in the queue, and its ranges.
    windows: Vec<(usize, Vec<Range<u64>>)>,
    /// The same for the first window of a row group, with the first bytes of each chunk that is read in sequence.
    first_reads: Vec<(usize, Vec<Range<u64>>)>,
    bytes: u64,
}

/// A round of windows that has left the front of the queue for the workers to filter.
#[derive(Default)]
struct Filtering {
    /// Those that no worker has taken yet.
    untaken: VecDeque<RequestedWindow>,
    /// What is left of each of the others, in file order.
    results: Vec<oneshot::Receiver<Option<RequestedWindow>>>,
    bytes: u64,
}

pub(crate) struct Prefetcher {
    planning: Planning,
    /// How planning ended. An error waits until the windows before it have been read.
    ending: Option<Result<()>>,
    queue: VecDeque<QueuedWindow>,
    filtering: Option<Filtering>,
    object: Object,
    account: Arc<Account>,
    /// How many bytes the whole scan's requests may hold.
    max_held_bytes: u64,
    /// How many bytes this file may request at a time.
    max_round_bytes: u64,
    /// How far ahead to fetch at most. A scan that may end at any row fetches no more ahead than it has read.
    max_bytes_ahead: u64,
    /// The row group of the last window queued, and what its windows share.
    group: Option<(usize, Prefetched)>,
    /// What was last requested for a window, which has its dictionaries and the pages that reach into the next.
    latest_requests: Vec<Request>,
    filter_first: FilterFirst,
    is_reversed: bool,
}

impl Prefetcher {
    pub(crate) fn new(scan: &Arc<Scan>, driver: Driver) -> Self {
        Self {
            object: driver.object.clone(),
            account: driver.account.clone(),
            planning: Planning::new(Planner::new(scan.clone()).looking_ahead(), driver),
            ending: None,
            queue: VecDeque::new(),
            filtering: None,
            max_held_bytes: scan.budget().prefetch_bytes(),
            max_round_bytes: scan.budget().prefetch_round_bytes(),
            max_bytes_ahead: if scan.may_end_anywhere() { 0 } else { u64::MAX },
            group: None,
            latest_requests: Vec::new(),
            filter_first: FilterFirst::default(),
            is_reversed: scan.is_reversed(),
        }
    }

    pub(crate) fn stop(&mut self) {
        self.planning.planner.stop();
        self.ending = Some(Ok(()));
        self.group = None;
        self.filtering = None;
        self.queue.clear();
        self.latest_requests.clear();
    }

    /// Every job to filter must be run, or dropped, while this is asked for the next.
    pub(crate) async fn next_job(&mut self) -> Result<Option<Job>> {
        loop {
            if let Some(job) = self.next_filter_job() {
                return Ok(Some(job));
            }
            self.collect_filtered().await;
            match self.queue.front().map(|queued| queued.state) {
                Some(State::Ready) => return Ok(self.next_decode_job()),
                Some(State::Filtered) => {
                    self.request_filtered();
                }
                Some(State::Unfiltered) => self.start_filtering(),
                None if self.request_planned() => {}
                None if self.ending.is_none() => self.planning.wait_for_indexes().await?,
                None => {
                    // An error of planning is returned once.
                    if let Some(Err(error)) = self.ending.replace(Ok(())) {
                        return Err(error);
                    }
                    return Ok(None);
                }
            }
        }
    }

    /// Requests as many rounds as there is memory for. True once nothing is left to request.
    pub(crate) fn request_ahead(&mut self) -> bool {
        while self.has_room(self.max_held_bytes) && self.request_filtered() {}
        while self.may_plan_more() && self.request_planned() {}
        self.ending.is_some()
            && self.filtering.is_none()
            && self.queue.iter().all(|queued| queued.state == State::Ready)
    }

    fn may_plan_more(&self) -> bool {
        let last_awaits_filter = self.queue.back().is_some_and(|queued| queued.state != State::Ready);
        if !last_awaits_filter {
            return self.has_room(self.max_held_bytes);
        }
        // Until some rows have been tested, filtering first is only a guess, which is tried on one window.
        // Windows that await the filter will still need their returned columns, so they leave half free.
        self.queue[0].requested.window.has_evidence() && self.has_room(self.max_held_bytes / 2)
    }

    fn round_bytes(&self) -> u64 {
        self.max_round_bytes.min(MAX_ROUND_BYTES).min(self.max_bytes_ahead)
    }

    fn has_room(&self, max_held_bytes: u64) -> bool {
        self.account.held() + self.round_bytes() < max_held_bytes.min(self.max_bytes_ahead.saturating_mul(2))
    }

    fn next_decode_job(&mut self) -> Option<Job> {
        self.request_ahead();
        let next = self.queue.pop_front()?;
        self.max_bytes_ahead = self.max_bytes_ahead.saturating_add(next.bytes);
        Some(Job::Decode(next.requested))
    }

    /// Takes a round of unfiltered windows off the front of the queue.
    fn start_filtering(&mut self) {
        let mut filtering = Filtering::default();
        while filtering.bytes <= self.round_bytes()
            && let Some(queued) = self.queue.pop_front_if(|queued| queued.state == State::Unfiltered)
        {
            filtering.bytes += queued.bytes;
            filtering.untaken.push_back(queued.requested);
        }
        self.filtering = Some(filtering);
    }

    fn next_filter_job(&mut self) -> Option<Job> {
        let filtering = self.filtering.as_mut()?;
        let window = filtering.untaken.pop_front()?;
        let (sender, receiver) = oneshot::channel();
        filtering.results.push(receiver);
        Some(Job::Filter(window, sender))
    }

    /// Waits for the workers that are filtering, and puts the windows that still have rows back at the front.
    async fn collect_filtered(&mut self) {
        let Some(filtering) = self.filtering.take() else { return };
        for result in filtering.results.into_iter().rev() {
            // A worker that sends nothing has failed, and its error ends the scan before any later job's batches.
            if let Ok(Some(requested)) = result.await {
                self.queue.push_front(QueuedWindow { requested, state: State::Filtered, bytes: 0 });
            }
        }
        self.max_bytes_ahead = self.max_bytes_ahead.saturating_add(filtering.bytes);
    }

    /// Queues a round of new windows. False if there is none yet, or none any more.
    fn request_planned(&mut self) -> bool {
        let mut round = Round::default();
        while let Some(window) = self.next_planned() {
            let saving = window.likely_saving();
            let is_guess = !window.has_evidence();
            let first_reads = self.enter_group(&window, saving);
            let prefetched = self.group.as_ref().map(|(_, shared)| shared.clone()).unwrap_or_default();
            // A chunk without an offset index is read from its start, so the same reader must filter and decode it.
            let filters_first = self.filter_first.pays_for_pages(saving) && prefetched.read_aheads.is_none();
            let state = if filters_first { State::Unfiltered } else { State::Ready };
            self.queue.push_back(QueuedWindow {
                requested: RequestedWindow { window, prefetched },
                state,
                bytes: 0,
            });

            let columns = if filters_first { Columns::Tested } else { Columns::All };
            self.add_to(&mut round, self.queue.len() - 1, columns, first_reads);
            if round.bytes >= self.round_bytes() || (filters_first && is_guess) {
                break;
            }
        }
        self.send(round)
    }

    fn next_planned(&mut self) -> Option<Window> {
        if self.ending.is_some() {
            return None;
        }
        let ending = match self.planning.poll() {
            Poll::Pending => return None,
            Poll::Ready(Ok(Some(window))) => return Some(window),
            Poll::Ready(Ok(None)) => Ok(()),
            Poll::Ready(Err(error)) => Err(error),
        };
        self.ending = Some(ending);
        self.group = None;
        None
    }

    /// If `window` is the first of its row group: sets up reading ahead in the chunks that have no page plan,
    /// and gives the first bytes of each. In reverse, every window reads those chunks from their start.
    fn enter_group(&mut self, window: &Window, saving: u64) -> Vec<Range<u64>> {
        let is_same_group = self.group.as_ref().is_some_and(|(group, _)| *group == window.row_group());
        if !is_same_group {
            self.filter_first.enter_group(saving);
        } else if !self.is_reversed {
            return Vec::new();
        }
        let filters_first = FilterFirst::pays_for_sequential_chunks(saving);
        let mut read_aheads = ReadAhead::all(window.sequential_chunks(), self.max_round_bytes);
        let mut first_reads = Vec::new();
        for read_ahead in &mut read_aheads {
            // A chunk that is not begun here is fetched only if a row passes.
            let waits_for_filter = filters_first && !read_ahead.is_tested();
            first_reads.push(if waits_for_filter { 0..0 } else { read_ahead.first_read() });
        }
        let read_aheads = (!read_aheads.is_empty()).then(|| Arc::new(Mutex::new(read_aheads)));
        self.group = Some((window.row_group(), Prefetched { requests: Vec::new(), read_aheads }));
        first_reads
    }

    /// Requests the returned columns of a round of filtered windows. False if there is none.
    fn request_filtered(&mut self) -> bool {
        let mut round = Round::default();
        for position in 0..self.queue.len() {
            if self.queue[position].state == State::Filtered && round.bytes <= self.round_bytes() {
                self.queue[position].state = State::Ready;
                self.add_to(&mut round, position, Columns::Returned, Vec::new());
            }
        }
        self.send(round)
    }

    fn add_to(&mut self, round: &mut Round, position: usize, columns: Columns, first_reads: Vec<Range<u64>>) {
        let queued = &mut self.queue[position];
        let forecast = queued.requested.window.forecast(columns);
        let wanted = Wanted { once: forecast.pages, reusable: forecast.dictionaries };
        round.windows.push((position, wanted.ranges()));

        let known: HashSet<_> = round.wanted.reusable.iter().cloned().collect();
        let mut new_dictionaries = wanted.reusable;
        new_dictionaries.retain(|range| !known.contains(range));
        queued.bytes = total_len(&wanted.once) + total_len(&new_dictionaries) + total_len(&first_reads);
        round.bytes += queued.bytes;
        round.wanted.reusable.extend(new_dictionaries);
        round.wanted.once.extend(wanted.once);
        if !first_reads.is_empty() {
            round.wanted.once.extend_from_slice(&first_reads);
            round.first_reads.push((position, first_reads));
        }
    }

    /// Makes the round's requests, and gives each of its windows those that it needs. False if it is empty.
    fn send(&mut self, round: Round) -> bool {
        let Some(&(last, _)) = round.windows.last() else { return false };
        let mut requests = std::mem::take(&mut self.latest_requests);
        for (position, _) in &round.windows {
            requests.extend_from_slice(&self.queue[*position].requested.prefetched.requests);
        }
        let spare = self.max_held_bytes.saturating_sub(self.account.held() + round.bytes);
        requests.extend(self.object.request(&round.wanted, &requests, spare, &self.account));
        requests.sort_by_key(|request| (request.range().start, request.range().end));
        requests.dedup_by_key(|request| request.range().clone());

        for (position, ranges) in &round.windows {
            self.queue[*position].requested.prefetched.requests = overlapping(&requests, ranges);
        }
        for (position, first_reads) in &round.first_reads {
            let Some(mut read_aheads) = self.queue[*position].requested.prefetched.lock_read_aheads() else {
                continue;
            };
            for (read_ahead, range) in read_aheads.iter_mut().zip(first_reads) {
                read_ahead.requests = overlapping(&requests, std::slice::from_ref(range));
            }
        }
        self.latest_requests = self.queue[last].requested.prefetched.requests.clone();
        true
    }
}

fn total_len(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}
