//! Drains a provider's standard error and its stdio stream, so that its writes never block.

use std::time::Duration;

use bytes::BytesMut;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use prost::Message;
use tfrelay_known_providers::KnownProvider;
use tfrelay_platform::Exit;
use tfrelay_wire::grpc::{self, Channel};
use tfrelay_wire::proto::plugin::{StdioChunk, stdio_chunk::Stream};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::mpsc;

use super::format::LogEntry;
use super::level::{Level, LogSettings};
use super::requests::{RequestEvent, RequestLog};
use super::unasked::UnaskedLines;
use crate::Launch;

/// A longer line is logged in pieces.
const LINE_LIMIT: u64 = 1 << 20;
/// As in core.
const TRACE_LINES: usize = 101;
const STRAY_OUTPUT_LIMIT: usize = 1024;
/// How long an exited provider's pipe may stay quiet: a child of its own can hold it open.
const LINGER: Duration = Duration::from_millis(100);

/// Where one process's entries go, and under which name.
pub struct ProcessLog {
    settings: LogSettings,
    address: String,
    logger: String,
    entries: mpsc::Sender<String>,
    requests: Option<(Mutex<RequestLog>, Box<OnRequest>)>,
    unasked: Option<Mutex<UnaskedLines>>,
}

type OnRequest = dyn Fn(RequestEvent) + Send + Sync;

impl ProcessLog {
    pub fn new(launch: &Launch, entries: mpsc::Sender<String>, on_request: Box<OnRequest>) -> Self {
        let form = KnownProvider::of(&launch.address).request_log;
        let requests = RequestLog::new(form, launch.address.short_name());
        let unasked = UnaskedLines::of(&launch.environment, &launch.address);
        Self {
            unasked: unasked.filter(|_| launch.turns_logging_on).map(Mutex::new),
            requests: launch.sees_requests.then(|| (requests.into(), on_request)),
            settings: LogSettings::of(&launch.environment),
            address: launch.address.to_string(),
            logger: format!("provider.{}", launch.file_name()),
            entries,
        }
    }

    async fn write(&self, entry: &LogEntry, logger: &str, threshold: Level) {
        if entry.level >= threshold {
            let now = jiff::Zoned::now();
            let text = match self.settings.json {
                true => entry.to_json(logger, &now),
                false => entry.to_text(logger, &now),
            };
            let _ = self.entries.send(text).await;
        }
    }
}

/// Runs until the process has exited and all is read. Returns its panic trace, if any.
pub async fn pump(
    log: &ProcessLog,
    stderr: impl AsyncRead + Unpin,
    channel: impl Future<Output = Option<Channel>>,
    exit: impl Future<Output = Exit>,
) -> Vec<String> {
    let exit = exit.shared();
    let stray = async {
        tokio::select! {
            _ = async { stray_output(log, channel.await?).await } => {}
            () = exit.clone().then(|_| tokio::time::sleep(LINGER)) => {}
        }
    };
    tokio::join!(standard_error(log, stderr, exit.clone()), stray).0
}

async fn standard_error(
    log: &ProcessLog,
    stderr: impl AsyncRead + Unpin,
    exit: impl Future + Clone,
) -> Vec<String> {
    let mut reader = BufReader::with_capacity(64 << 10, stderr);
    let (mut line, mut trace) = (Vec::new(), Vec::new());
    loop {
        line.clear();
        let mut limited = (&mut reader).take(LINE_LIMIT);
        tokio::select! {
            biased;
            _ = limited.read_until(b'\n', &mut line) => {}
            () = exit.clone().then(|_| tokio::time::sleep(LINGER)) => {}
        }
        if line.is_empty() {
            return trace;
        }
        match &log.requests {
            Some((_, on_request)) if line.len() as u64 == LINE_LIMIT => {
                on_request(RequestEvent::LongLine)
            }
            Some((requests, on_request)) => {
                requests.lock().read(&line).into_iter().for_each(on_request)
            }
            None => {}
        }
        if (log.unasked.as_ref()).is_some_and(|unasked| unasked.lock().holds(&line)) {
            continue;
        }
        let starts_panic = line.starts_with(b"panic: ") || line.starts_with(b"fatal error: ");
        let panicking = starts_panic || !trace.is_empty();
        if !panicking && log.settings.provider == Level::Off {
            continue;
        }
        let text = String::from_utf8_lossy(&line);
        let text = text.lines().next().unwrap_or_default();

        let entry = match panicking {
            true => LogEntry::parse(text, Level::Error),
            false => LogEntry::parse(text, Level::Debug),
        };
        log.write(&entry, &log.logger, log.settings.provider).await;
        if panicking && entry.level == Level::Error && trace.len() < TRACE_LINES {
            trace.push(entry.message);
        }
    }
}

/// After its handshake, what a provider prints comes over gRPC. Core logs that as a warning.
async fn stray_output(log: &ProcessLog, channel: Channel) -> Option<()> {
    let request = grpc::request("/plugin.GRPCStdio/StreamStdio", &[]);
    let mut body = channel.call(request, None).await?.into_body();
    let mut buffer = BytesMut::new();
    loop {
        buffer.extend_from_slice(body.frame().await?.ok()?.data_ref()?);
        while let Some(message) = grpc::split_message(&mut buffer) {
            let mut chunk = StdioChunk::decode(message).unwrap_or_default();
            if chunk.data.len() > STRAY_OUTPUT_LIMIT {
                chunk.data.splice(STRAY_OUTPUT_LIMIT.., *b"...");
            }
            let stream = match chunk.stream() {
                Stream::Stdout => "stdout",
                _ => "stderr",
            };
            let mut entry = LogEntry::plain(Level::Warn, "unexpected data");
            let text = String::from_utf8_lossy(&chunk.data);
            let name = format!("{}:{stream}", log.address);
            entry.fields.push((name, text.trim().into()));
            log.write(&entry, "", log.settings.core).await;
        }
    }
}
