//! Samples core's CPU time, by which the report tells a busy core from a waiting one.

use std::time::{Duration, Instant};

use tfrelay_platform::process;
use tfrelay_profile::Record;
use tfrelay_relay::Event;
use tokio::sync::mpsc;

const INTERVAL: Duration = Duration::from_millis(50);

/// Records core's start, and goes on until dropped. `core` may change its answer once: a shim may
/// stand before the real core.
pub async fn sample_core(
    core: impl Fn() -> u32,
    began: Instant,
    events: &mpsc::Sender<Event>,
) -> std::convert::Infallible {
    let now_us = || began.elapsed().as_micros() as u64;
    let record = async |record: Record| {
        let mut line = Vec::new();
        record.append_to(&mut line);
        let _ = events.send(Event::Profile(line)).await;
    };
    record(Record::CoreStart { at_us: now_us() }).await;
    let mut cpu_us = 0;
    loop {
        tokio::time::sleep(INTERVAL).await;
        if let Some(cpu) = process::cpu_time(core()) {
            cpu_us = cpu_us.max(cpu.as_micros() as u64);
            let at_us = now_us();
            record(Record::CoreSample { at_us, cpu_us }).await;
        }
    }
}
