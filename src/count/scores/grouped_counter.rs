//! Counting scores by group. Rows are buffered, since merging into every group's counts costs as
//! much as counting millions of rows. All threads share one buffer and one set of counts, so the
//! memory does not depend on their number.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::grouped_counts::GroupedScoreCounts;
use super::grouped_rows::RowChunk;
use crate::count::batch_counter::{BatchCounter, BatchMode};
use crate::count::job::Job;
use crate::count::tiered::TieredCounts;
use crate::error::Result;
use crate::threads::Threads;

const MAX_BUFFER_BYTES: usize = 96 << 20;
/// An atomic batch cannot be interrupted, so its flush must be short.
const MAX_ATOMIC_BUFFER_BYTES: usize = 16 << 20;
/// Each chunk that is being read has its own hash table of keys.
const MAX_CONCURRENT_CHUNKS: usize = 8;

struct Buffer {
    counts: GroupedScoreCounts,
    chunks: Vec<Arc<RowChunk>>,
    byte_count: usize,
}

impl Buffer {
    fn flush(&mut self, threads: Threads) -> Result<()> {
        let empty_counts = self.counts.empty_like();
        let counts = std::mem::replace(&mut self.counts, empty_counts);
        self.counts = counts.add_chunks(&std::mem::take(&mut self.chunks), threads)?;
        self.byte_count = 0;
        Ok(())
    }
}

pub(super) struct GroupedCounter {
    buffer: Mutex<Buffer>,
    /// The threads of a flush in `BatchMode::Streaming`, for which all other batches wait.
    flush_threads: Threads,
}

impl GroupedCounter {
    pub fn new(empty_counts: GroupedScoreCounts, flush_threads: Threads) -> Self {
        let buffer = Buffer { counts: empty_counts, chunks: Vec::new(), byte_count: 0 };
        Self { buffer: Mutex::new(buffer), flush_threads }
    }

    fn lock_buffer(&self) -> MutexGuard<'_, Buffer> {
        self.buffer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl BatchCounter<GroupedScoreCounts> for GroupedCounter {
    fn add_batch(&self, job: &Job, mode: BatchMode) -> Result<()> {
        let (threads, flush_threads, max_bytes, concurrent_chunks) = match mode {
            BatchMode::Atomic => (Threads(1), Threads(1), MAX_ATOMIC_BUFFER_BYTES, usize::MAX),
            BatchMode::Streaming(threads) => {
                (threads, self.flush_threads, MAX_BUFFER_BYTES, MAX_CONCURRENT_CHUNKS)
            }
        };
        for ranges in RowChunk::list_ranges(job, threads).chunks(concurrent_chunks) {
            let chunks = RowChunk::read_all(job, ranges, threads)?;
            let mut buffer = self.lock_buffer();
            if buffer.byte_count >= max_bytes {
                buffer.flush(flush_threads)?;
            }
            let mut template = buffer.counts.template.clone();
            for chunk in &chunks {
                template.record_negative_label(chunk.negative_label.as_ref())?;
            }
            buffer.counts.template = template;
            buffer.byte_count += chunks.iter().map(|chunk| chunk.estimate_bytes()).sum::<usize>();
            buffer.chunks.extend(chunks);
        }
        Ok(())
    }

    fn drain_into(
        &self,
        counts: &TieredCounts<GroupedScoreCounts>,
        threads: Threads,
    ) -> Result<TieredCounts<GroupedScoreCounts>> {
        let mut buffer = self.lock_buffer();
        let empty_counts = buffer.counts.empty_like();
        let flushed = std::mem::replace(&mut buffer.counts, empty_counts);
        // The chunks are added last, since only that step runs in parallel.
        let total = counts.merge(&TieredCounts::new(flushed)?)?.into_compacted()?;
        TieredCounts::new(total.add_chunks(&std::mem::take(&mut buffer.chunks), threads)?)
    }
}

/// Returns `empty_counts` with the rows of `job`, which has scores and keys.
pub fn count_by_group(
    job: &Job,
    empty_counts: GroupedScoreCounts,
    threads: Threads,
) -> Result<GroupedScoreCounts> {
    let counter = GroupedCounter::new(empty_counts, threads);
    counter.add_batch(job, BatchMode::Streaming(threads))?;
    let mut buffer = counter.buffer.into_inner().unwrap_or_else(PoisonError::into_inner);
    buffer.flush(threads).map(|()| buffer.counts)
}
