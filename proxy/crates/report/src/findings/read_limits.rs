//! What kept a run's reads from ending sooner. The limits are tried in order, because full slots
//! come with most of the others too.

use tfrelay_profile::{Call, Mode, Phase, Shortcut};

use super::{ReadLimit, fast, grouped, is_read, read_cpu, read_order, turns};
use crate::measure::{Measured, covered_work_us, held_span, provider_us, total_work_us, work_us};
use crate::sums::covered;
use crate::units::{SECOND, Time, counted, percent, ratio, short_provider};

const LOOK_CLOSER: &str = "The profile doesn't show why. TF_LOG_PROVIDER=DEBUG shows what the \
                           provider does in that time.";

/// Core's reads, with the slowest first.
pub struct Reads<'a> {
    run: &'a Measured<'a>,
    calls: &'a [&'a Call],
    /// Those that reached a provider, whether core or tfrelay sent them.
    sent: Vec<&'a Call>,
    total_us: u64,
    pub wall_us: u64,
}

impl<'a> Reads<'a> {
    pub fn new(run: &'a Measured<'a>, calls: &'a [&'a Call]) -> Self {
        Self {
            sent: run.sent().filter(|call| is_read(call)).collect(),
            total_us: total_work_us(calls),
            wall_us: covered_work_us(calls),
            run,
            calls,
        }
    }

    pub fn limit(&self) -> ReadLimit {
        let at_the_provider = (self.one_at_a_time())
            .or_else(|| read_cpu::limit(self.run, ratio(self.total_us, self.wall_us)))
            .or_else(|| self.upgrades())
            .or_else(|| self.laggards());
        // Reading ahead lifts none of these.
        if let Some(limit) = at_the_provider.or_else(|| self.held()) {
            return limit;
        }
        let (evidence, advice) = (self.long())
            .or_else(|| self.paced())
            .or_else(|| self.made_ahead())
            .or_else(|| self.full_slots())
            .or_else(|| self.chain())
            .unwrap_or_else(|| self.unexplained());
        match fast::read_ahead(self.run) {
            Some(fast) => {
                let advice = advice[..1].to_lowercase() + &advice[1..];
                (evidence, format!("{fast} Without --fast, {advice}"))
            }
            None => (evidence, advice),
        }
    }

    fn one_at_a_time(&self) -> Option<ReadLimit> {
        let by_type = grouped(self.sent.iter().copied(), |it| Some(&it.type_name));
        let (name, reads) = by_type.iter().max_by_key(|(_, it)| total_work_us(it))?;
        let step = turns::step_us(reads).filter(|_| covered_work_us(reads) >= self.wall_us / 2)?;
        let evidence = format!(
            "The {} of {name} were served one at a time: they ended {} apart, although the \
             provider had several at once.",
            counted(reads.len() as u64, "read"),
            Time(step),
        );
        let advice = "Neither -parallelism nor --fast shortens that. Use fewer resources of this \
                      type, such as one that holds a whole list, or split the root module.";
        Some((evidence, advice.into()))
    }

    /// Before it reads an object, core has the provider decode what the state holds of it.
    fn upgrades(&self) -> Option<ReadLimit> {
        let upgrades = grouped(self.run.sent(), |call| {
            (call.method == "UpgradeResourceState").then_some(&call.type_name)
        });
        let time = |calls: &[&Call]| calls.iter().map(|it| provider_us(it)).sum::<u64>();
        let (name, upgrades) = upgrades.iter().max_by_key(|(_, it)| time(it))?;
        let (upgrading, reading) = (time(upgrades), time(&self.sent));
        (upgrading >= reading / 2).then(|| {
            let evidence = format!(
                "Beside them, {} of the providers' time for the refresh went to \
                 UpgradeResourceState for {name}, which only converts what the state holds.",
                percent(Time(upgrading), Time(upgrading + reading)),
            );
            (evidence, LOOK_CLOSER.into())
        })
    }

    /// Hidden retries, a lock and a few large objects all look like this, so it names no cause.
    fn laggards(&self) -> Option<ReadLimit> {
        let by_type = grouped(self.sent.iter().copied(), |call| {
            let mut services = self.run.services.iter();
            let is_seen = services.any(|it| it.provider == call.provider);
            (call.method == "ReadResource" && !is_seen).then_some(&call.type_name)
        });
        let (mut late, mut lost_us) = (0, 0);
        for reads in by_type.values() {
            let mut times = Vec::from_iter(reads.iter().map(|it| provider_us(it)));
            times.sort_unstable();
            // Not the very quickest, which may have found its object gone.
            let usual = times[times.len() / 10];
            for took in times.iter().filter(|took| **took > 2 * usual + SECOND) {
                (late, lost_us) = (late + 1, lost_us + took - usual);
            }
        }
        let all_us: u64 = self.sent.iter().map(|it| provider_us(it)).sum();
        (late >= 10 && lost_us >= all_us / 3).then(|| {
            let evidence = format!("{late} of them took far longer than others of their type.");
            (evidence, LOOK_CLOSER.into())
        })
    }

    fn held(&self) -> Option<ReadLimit> {
        let all = self.calls.iter().chain(&self.sent);
        let held = covered(all.clone().map(|call| held_span(call)));
        let most_held = all.max_by_key(|call| call.limited_us - call.paced_us)?;
        let reads_ahead = !self.run.settings.read_ahead.is_empty();
        if reads_ahead && fast::is_within_parallelism(self.run, most_held) {
            return (held >= self.wall_us / 2).then(|| self.within_parallelism())?;
        }
        // Nothing is held during the last turn of each wave, which can be half of the time.
        let slowest = self.sent.iter().map(|call| provider_us(call)).max()?;
        let is_the_limit = held >= self.wall_us / 4 && slowest < self.wall_us * 3 / 4;
        let evidence = format!("A --limit held reads back for {}.", Time(held));
        (is_the_limit && self.run.recording.has_limits())
            .then(|| (evidence, "Raise that limit, if the API allows more.".into()))
    }

    /// Reads that tfrelay holds fill core's slots too, and more slots would only hold more.
    fn paced(&self) -> Option<ReadLimit> {
        let paced: u64 = self.sent.iter().map(|call| call.paced_us).sum();
        let worked: u64 = self.sent.iter().map(|call| provider_us(call)).sum();
        (paced >= worked).then(|| {
            let evidence = "Most of their time was a wait for their turn, as tfrelay sends a \
                            service more at once only when it keeps up.";
            let advice = "Split the root module, so that a plan reads less. A higher -parallelism \
                          won't help.";
            (evidence.into(), advice.into())
        })
    }

    /// `--fast` gives each provider that isn't known to retry its own `-parallelism`.
    fn within_parallelism(&self) -> Option<ReadLimit> {
        let mut bounded = grouped(self.calls.iter().copied(), |call| {
            fast::may_be_widened(self.run, call).then_some(call.provider.as_str())
        });
        bounded.retain(|_, reads| covered_work_us(reads) >= self.wall_us / 2);
        let mut providers = Vec::from_iter(bounded.iter());
        providers.sort_by_key(|(_, reads)| std::cmp::Reverse(covered_work_us(reads)));
        let (slowest, reads) = providers.first()?;
        let evidence = format!(
            "The {} of {} took {}. It isn't known to retry a refused request, so tfrelay sent it \
             at most {} at once.",
            counted(reads.len() as u64, "read"),
            short_provider(slowest),
            Time(covered_work_us(reads)),
            self.run.recording.parallelism(),
        );
        let limits = fast::wider_limits(self.run, providers.iter().map(|it| *it.0));
        let advice = format!("If the API takes more reads at once, say how many, as in {limits}.");
        Some((evidence, advice))
    }

    fn long(&self) -> Option<ReadLimit> {
        let is_long = |call: &&Call| work_us(call) >= self.wall_us * 3 / 4;
        let (long, others) = self.calls.split_at(self.calls.partition_point(is_long));
        let slowest = long.first()?;
        // Shortening those gains little if the others would keep core's slots full meanwhile.
        let slots = u64::from(self.run.recording.slots());
        let was_held = slowest.limited_us >= work_us(slowest) / 2;
        if was_held || total_work_us(others) / slots >= self.wall_us / 2 {
            return None;
        }
        let evidence = match long.len() {
            1 => "One read is the limit.".into(),
            count => format!("{count} reads ran side by side, each for most of that time."),
        };
        let remedy = match (slowest.mode, long.len()) {
            (Some(Mode::Data), 1) => "Narrow the slowest read's query, or move it",
            (Some(Mode::Data), _) => "Narrow the queries of them all, or move them",
            // A resource has no query to narrow.
            _ => "Run closer to the API, or move such resources",
        };
        let advice = format!(
            "{remedy} to a configuration that runs less often. A higher -parallelism won't help."
        );
        Some((evidence + &self.requests_of_the_slowest(), advice))
    }

    fn requests_of_the_slowest(&self) -> String {
        let requests = self.run.recording.requests_of(self.calls[0]);
        match requests.len() {
            count @ 2.. if requests.is_sorted_by(|a, b| a.end_us() <= b.start_us) => {
                format!(" The slowest made {count} requests, one after another.")
            }
            _ => String::new(),
        }
    }

    fn made_ahead(&self) -> Option<ReadLimit> {
        let mut ahead = self.calls.to_vec();
        ahead.retain(|call| call.shortcut == Some(Shortcut::ReadAhead));
        if ahead.len() <= self.calls.len() / 2 && total_work_us(&ahead) < self.total_us / 2 {
            return None;
        }
        self.within_parallelism().or_else(|| {
            let requests = self.requests_of_the_slowest();
            let evidence = format!("They were made ahead, without waiting for core.{requests}");
            let advice = "Run closer to the API, or split the root module so that a plan reads \
                          less. A higher -parallelism won't help.";
            Some((evidence, advice.into()))
        })
    }

    /// Chains side by side fill the slots too, so some read must have been ready meanwhile.
    fn full_slots(&self) -> Option<ReadLimit> {
        let slots = self.run.recording.slots();
        // Core holds a slot between an instance's calls too, so a full run shows a few calls fewer.
        let nearly_all = slots - slots / 4;
        let slices = self.run.slices().iter();
        let refreshing = slices.filter(|slice| slice.working[Phase::Refresh as usize] > 0);
        let was_reached = refreshing.clone().any(|slice| slice.in_flight() >= slots);
        let full = refreshing.filter(|slice| slice.in_flight() >= nearly_all);
        let full = full.map(|slice| slice.span.clone());
        let ready = read_order::ready_spans(self.run, self.calls);
        let either = covered(full.clone().chain(ready.clone()));
        let both = (covered(full) + covered(ready) - either).min(self.wall_us);
        if !was_reached || both < self.wall_us / 3 {
            return None;
        }
        let evidence = format!(
            "Parallelism is the limit: for {} of that time, more reads were ready than {} allows.",
            percent(Time(both), Time(self.wall_us)),
            self.run.recording.slots_name(),
        );
        let advice = match self.run.services.iter().find(|it| it.has_quota()) {
            Some(service) => format!(
                "Leave -parallelism as it is, since {} has begun to refuse requests.",
                service.name()
            ),
            None => format!(
                "Try -parallelism={}, or as much as the API's rate limit allows.",
                u64::from(slots) * 4,
            ),
        };
        Some((evidence, advice))
    }

    fn chain(&self) -> Option<ReadLimit> {
        let chain = read_order::chain_us(self.run, self.calls);
        (chain >= self.wall_us * 3 / 4).then(|| {
            let evidence = format!(
                "A chain of dependencies is the limit: reads that each refer to the one before \
                 took {} in a row.",
                Time(chain.min(self.wall_us)),
            );
            let advice = "Remove any dependency between them that the reads don't need, so that \
                          they run side by side. A higher -parallelism won't help.";
            (evidence, advice.into())
        })
    }

    fn unexplained(&self) -> ReadLimit {
        let evidence = format!(
            "There were {:.1} in flight on average, and the profile doesn't show why no more.",
            ratio(self.total_us, self.wall_us),
        );
        let advice = "Split the root module if a plan should read less.";
        (evidence, advice.into())
    }
}
