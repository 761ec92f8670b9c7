//! A session's interpreter between two calls, as the pages that differ from the snapshot.
//!
//! Memory is divided into chunks. Each has loose pages, which a call must copy in, on top of the
//! snapshot or of a block, which it only maps. States share chunks, blocks and pages.
//!
//! - Assumes: they only ever go back into an instance of that same snapshot.
//! - Does not trust: their contents, which the host never interprets.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use wardian_base::arena::{BLOCK, Block, Lane};
use wardian_base::budget::{Budget, Share};
use wardian_base::lock::lock;

pub const PAGE: usize = 4096;
pub const PAGES_IN_A_CHUNK: usize = BLOCK / PAGE;
const ZEROS: [u8; PAGE] = [0; PAGE];

/// Copying so many into each call costs less than the rest of the call.
const FEW_LOOSE_PAGES: usize = 128;
/// By the time that a chunk's loose pages have been copied so often, a block would have paid off.
const COPIES_WORTH_A_BLOCK: usize = 4 * PAGES_IN_A_CHUNK;

/// It counts against the budget once, however many states share it.
pub struct Page {
    pub bytes: [u8; PAGE],
    _share: Share,
}

#[derive(Default)]
pub struct Chunk {
    pub block: Option<Arc<Block>>,
    /// By their places in the chunk, in order.
    pub loose: Vec<(u8, Arc<Page>)>,
    copies: AtomicUsize,
}

#[derive(Default)]
pub struct Pages {
    /// The size that the memory had grown to.
    pub memory_bytes: usize,
    pub chunks: Vec<Option<Arc<Chunk>>>,
    /// Tells it from all others in this process. Zero is the snapshot itself.
    pub version: u64,
    /// The version that it came from, and the numbers of the pages in which it differs, in order.
    pub parent: u64,
    pub changed: Vec<u32>,
    lane: Option<Arc<Lane>>,
    index_share: Option<Share>,
    /// For what its call has added, until the session keeps it.
    unsettled: Mutex<Vec<Share>>,
}

impl Page {
    /// With the allocator's own header, and its entry in a chunk.
    const HELD: u64 = size_of::<Self>() as u64 + 48;

    fn new(bytes: [u8; PAGE], budget: &Budget) -> Arc<Self> {
        Arc::new(Self { bytes, _share: budget.overdraw(Self::HELD) })
    }
}

pub fn snapshot_page(snapshot: &[u8], number: usize) -> &[u8; PAGE] {
    snapshot.as_chunks().0.get(number).unwrap_or(&ZEROS)
}

/// Wasmtime maps the snapshot, and could not put that back after a block had been mapped over it.
pub fn first_mappable_chunk(snapshot: &[u8]) -> usize {
    snapshot.len().div_ceil(BLOCK)
}

impl Chunk {
    fn loose_page(&self, place: u8) -> Option<&Arc<Page>> {
        let index = self.loose.binary_search_by_key(&place, |(place, _)| *place).ok()?;
        Some(&self.loose[index].1)
    }

    fn of_block(block: Arc<Block>) -> Arc<Self> {
        Arc::new(Self { block: Some(block), ..Self::default() })
    }

    /// The same content with no loose pages, if that is cheap or has become worth its price.
    fn folded(
        &self,
        index: usize,
        lane: &mut Option<Arc<Lane>>,
        budget: &Budget,
    ) -> Option<Arc<Block>> {
        let at = |place: &u8| usize::from(*place) * PAGE;
        if let Some(block) = self.block.as_ref().filter(|block| Block::is_writable(block)) {
            // Whoever else has this chunk covers these very pages with the loose ones.
            self.loose
                .iter()
                .try_for_each(|(place, page)| block.write(&page.bytes, at(place)))
                .ok()?;
            return Some(block.clone());
        }
        let copies = self.copies.fetch_add(self.loose.len(), Relaxed);
        // It buys only speed, so it must not bring the sessions near their limit.
        if copies < COPIES_WORTH_A_BLOCK || budget.used() > budget.limit() / 2 {
            return None;
        }
        self.copies.store(0, Relaxed);
        let mut content = vec![0; BLOCK];
        self.block.as_ref().map(|block| block.read(&mut content, 0)).transpose().ok()?;
        for (place, page) in &self.loose {
            content[at(place)..][..PAGE].copy_from_slice(&page.bytes);
        }
        let block = Block::new(lane, index, &content, budget.take(BLOCK as u64)?);
        block.filter(|block| block.place().is_some())
    }
}

impl Pages {
    /// An equal one, to be changed and then [finished](Self::finish).
    pub fn successor(&self) -> Self {
        static NEXT_VERSION: AtomicU64 = AtomicU64::new(1);
        Self {
            memory_bytes: self.memory_bytes,
            chunks: self.chunks.clone(),
            version: NEXT_VERSION.fetch_add(1, Relaxed),
            parent: self.version,
            lane: self.lane.clone(),
            ..Self::default()
        }
    }

    pub fn finish(mut self, memory_bytes: usize, budget: &Budget) -> Self {
        self.changed.sort_unstable();
        self.changed.dedup();
        self.changed.shrink_to_fit();
        let index = size_of_val(&*self.changed) + self.chunks.len() * 2 * size_of::<Chunk>();
        Self { memory_bytes, index_share: Some(budget.overdraw(index as u64)), ..self }
    }

    pub fn numbered_chunks(&self) -> impl Iterator<Item = (usize, &Arc<Chunk>)> {
        self.chunks.iter().enumerate().filter_map(|(index, chunk)| Some((index, chunk.as_ref()?)))
    }

    /// Of every page that may differ from the snapshot, in order.
    pub fn numbers(&self) -> Vec<usize> {
        let mut numbers = Vec::new();
        for (index, chunk) in self.numbered_chunks() {
            let is_own =
                |place: &usize| chunk.block.is_some() || chunk.loose_page(*place as u8).is_some();
            numbers.extend(
                (0..PAGES_IN_A_CHUNK).filter(is_own).map(|place| index * PAGES_IN_A_CHUNK + place),
            );
        }
        numbers.retain(|number| *number < self.memory_bytes / PAGE);
        numbers
    }

    /// `buffer` is used only for a page in a block.
    pub fn page<'a>(
        &'a self,
        number: usize,
        snapshot: &'a [u8],
        buffer: &'a mut [u8; PAGE],
    ) -> io::Result<&'a [u8; PAGE]> {
        let chunk = self.chunks.get(number / PAGES_IN_A_CHUNK).and_then(Option::as_ref);
        let place = number % PAGES_IN_A_CHUNK;
        if let Some(page) = chunk.and_then(|chunk| chunk.loose_page(place as u8)) {
            return Ok(&page.bytes);
        }
        let Some(block) = chunk.and_then(|chunk| chunk.block.as_ref()) else {
            return Ok(snapshot_page(snapshot, number));
        };
        block.read(buffer, place * PAGE).map(|()| &*buffer)
    }

    /// Gives a chunk new content, which differs at the places `changed`. It may overdraw the budget.
    pub fn replace(
        &mut self,
        index: usize,
        (content, changed): (&[u8], &[u8]),
        snapshot: &[u8],
        budget: &Budget,
    ) {
        let number = |place: u8| index * PAGES_IN_A_CHUNK + usize::from(place);
        self.changed.extend(changed.iter().map(|place| number(*place) as u32));
        self.chunks.resize(self.chunks.len().max(index + 1), None);
        let before = self.chunks[index].take().unwrap_or_default();
        let mut loose = before.loose.clone();
        loose.retain(|(place, _)| changed.binary_search(place).is_err());
        if index >= first_mappable_chunk(snapshot)
            && loose.len() + changed.len() > PAGES_IN_A_CHUNK / 2
            && let Some(block) =
                Block::new(&mut self.lane, index, content, budget.overdraw(BLOCK as u64))
        {
            return self.chunks[index] = Some(Chunk::of_block(block));
        }
        for &place in changed {
            let bytes = content.as_chunks().0[usize::from(place)];
            if before.block.is_some() || bytes != *snapshot_page(snapshot, number(place)) {
                loose.push((place, Page::new(bytes, budget)));
            }
        }
        loose.sort_by_key(|(place, _)| *place);
        let block = before.block.clone();
        let copies = before.copies.load(Relaxed).into();
        self.chunks[index] = Some(Arc::new(Chunk { block, loose, copies }));
    }

    /// Follows [`replace`](Self::replace) in a call, which has changed `count` pages and left out
    /// the places that are `free`.
    pub fn note_replaced(&mut self, index: usize, (count, free): (usize, &[u8]), budget: &Budget) {
        let chunk = self.chunks[index].as_ref();
        let is_new_block = chunk.is_some_and(|it| it.block.is_some() && it.loose.is_empty());
        // That has the free pages too, and a later call is compared with them.
        if is_new_block {
            let first = (index * PAGES_IN_A_CHUNK) as u32;
            self.changed.extend(free.iter().map(|place| first + u32::from(*place)));
        }
        let added = if is_new_block { BLOCK as u64 } else { count as u64 * Page::HELD };
        lock(&self.unsettled).push(budget.note_unsettled(added));
    }

    /// What its call has added, unless it has been [settled](Self::settle).
    pub fn unsettled_bytes(&self) -> u64 {
        lock(&self.unsettled).iter().map(Share::amount).sum()
    }

    pub fn settle(&self) {
        *lock(&self.unsettled) = Vec::new();
    }

    /// Gives a chunk the snapshot's content at the places that are `free`, where that frees memory.
    /// `content` is the chunk's, of which the rest has been [kept](Self::replace) already.
    pub fn release(&mut self, index: usize, content: &[u8], free: &[u8], budget: &Budget) {
        let Some(before) = self.chunks.get(index).and_then(Option::clone) else { return };
        let number = |place: u8| index * PAGES_IN_A_CHUNK + usize::from(place);
        let is_free = |place: &u8| free.binary_search(place).is_ok();
        let mut loose = before.loose.clone();
        if before.block.is_none() {
            let freed = loose.extract_if(.., |(place, _)| is_free(place));
            self.changed.extend(freed.map(|(place, _)| number(place) as u32));
            if loose.len() == before.loose.len() {
                return;
            }
        } else if content.len() / PAGE - free.len() <= PAGES_IN_A_CHUNK / 2 {
            self.changed.extend(free.iter().map(|place| number(*place) as u32));
            let pages = (0..=u8::MAX).zip(content.as_chunks::<PAGE>().0);
            // A block lies past the snapshot's content, so a page that is left out reads as zeros.
            let used = pages.filter(|(place, bytes)| !is_free(place) && **bytes != ZEROS);
            loose = used.map(|(place, bytes)| (place, Page::new(*bytes, budget))).collect();
        } else {
            return;
        }
        let chunk = Chunk { loose, ..Chunk::default() };
        self.chunks[index] = (!chunk.loose.is_empty()).then(|| Arc::new(chunk));
    }

    pub fn blocks(&self) -> Vec<(usize, &Block)> {
        let chunks = self.numbered_chunks();
        chunks.filter_map(|(index, chunk)| Some((index, chunk.block.as_deref()?))).collect()
    }

    /// The chunks to [fold](Self::fold), if there are many loose pages that could be mapped.
    pub fn chunks_to_fold(&self, snapshot: &[u8]) -> Vec<usize> {
        let mappable = || {
            let first = first_mappable_chunk(snapshot);
            self.numbered_chunks()
                .filter(move |(index, it)| *index >= first && !it.loose.is_empty())
        };
        let loose: usize = mappable().map(|(_, chunk)| chunk.loose.len()).sum();
        mappable().filter(|_| loose > FEW_LOOSE_PAGES).map(|(index, _)| index).collect()
    }

    /// May move a chunk's loose pages into a block. Its content stays the same.
    pub fn fold(&mut self, index: usize, budget: &Budget) {
        let chunk = &mut self.chunks[index];
        if let Some(block) = chunk.as_ref().and_then(|it| it.folded(index, &mut self.lane, budget))
        {
            *chunk = Some(Chunk::of_block(block));
        }
    }

    pub fn bytes(&self) -> u64 {
        let bytes = |chunk: &Chunk| chunk.loose.len() * PAGE + chunk.block.iter().len() * BLOCK;
        self.numbered_chunks().map(|(_, chunk)| bytes(chunk) as u64).sum()
    }

    /// What dropping this would give back to the budget.
    pub fn unshared_bytes(&self) -> u64 {
        fn is_own<T>(part: &&Arc<T>) -> bool {
            Arc::strong_count(part) == 1
        }
        let bytes = |chunk: &Arc<Chunk>| {
            chunk.loose.iter().map(|(_, page)| page).filter(is_own).count() as u64 * Page::HELD
                + (chunk.block.iter().filter(is_own).count() * BLOCK) as u64
        };
        let own: u64 = self.chunks.iter().flatten().filter(is_own).map(bytes).sum();
        own + self.index_share.as_ref().map_or(0, Share::amount)
    }
}
