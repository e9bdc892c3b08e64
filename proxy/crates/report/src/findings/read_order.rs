//! What the configuration's references show of why reads began when they did.

use std::collections::HashMap;
use std::ops::Range;

use tfrelay_profile::{Block, Call};

use super::grouped;
use crate::measure::addresses::enclosing_modules;
use crate::measure::{Measured, span, work_us};

/// The reads of one block.
struct BlockReads<'a> {
    block: &'a Block,
    span: Range<u64>,
    slowest_us: u64,
}

/// In order of start.
fn by_block<'a>(run: &Measured<'a>, reads: &[&'a Call]) -> Vec<BlockReads<'a>> {
    let groups = grouped(reads.iter().copied(), |read| {
        Some(&run.addresses.block_of(read)?.address)
    });
    let mut blocks = Vec::from_iter(groups.into_iter().filter_map(|(address, reads)| {
        let start = reads.iter().map(|it| it.start_us).min()?;
        Some(BlockReads {
            block: run.addresses.block(address)?,
            span: start..reads.iter().map(|it| span(it).end).max()?,
            slowest_us: reads.iter().map(|it| work_us(it)).max()?,
        })
    }));
    blocks.sort_by_key(|it| it.span.start);
    blocks
}

/// The time of the longest chain of blocks in which each refers to the one before, and was read
/// after it. Zero if one link is nearly all of it.
pub fn chain_us<'a>(run: &Measured<'a>, reads: &[&'a Call]) -> u64 {
    // By its last block: a chain's time, that of its slowest link, and its end.
    let mut chains: HashMap<&str, (u64, u64, u64)> = HashMap::new();
    for it in by_block(run, reads) {
        let before = it.block.refers_to.iter();
        let before = before.filter_map(|address| chains.get(address.as_str()).copied());
        let before = before.filter(|(.., end)| *end <= it.span.start);
        let (time, link, _) = before.max().unwrap_or_default();
        let chain = (time + it.slowest_us, link.max(it.slowest_us), it.span.end);
        chains.insert(&it.block.address, chain);
    }
    let (time, link, _) = chains.into_values().max().unwrap_or_default();
    if link <= time / 4 * 3 { time } else { 0 }
}

/// When some read was ready and had not begun. Reads of one module and provider configuration that
/// refer to the same things are ready together, and no later than those things were read.
pub fn ready_spans<'a>(run: &Measured<'a>, reads: &[&'a Call]) -> Vec<Range<u64>> {
    let blocks = by_block(run, reads).into_iter();
    let ends: HashMap<_, _> = blocks.map(|it| (&it.block.address, it.span.end)).collect();
    let alike = grouped(reads.iter().copied(), |read| {
        let block = run.addresses.block_of(read);
        let module = block.and_then(|it| enclosing_modules(&it.address).last());
        // The profile lacks references through locals. Such a chain fills a single slot too.
        let own = block.filter(|_| run.recording.slots() == 1);
        let refers_to = block.map_or(&[][..], |it| &it.refers_to[..]);
        Some((
            read.connection,
            module,
            own.map(|it| &it.address),
            refers_to,
        ))
    });
    let spans = alike.into_iter().filter_map(|((.., refers_to), reads)| {
        let starts = reads.iter().map(|it| it.start_us);
        let (first, last) = (starts.clone().min()?, starts.max()?);
        let read = refers_to.iter().map(|it| *ends.get(it).unwrap_or(&first));
        Some(read.max().unwrap_or(first).min(first)..last)
    });
    spans.collect()
}
