//! Throttling, and changes that wait, against their look-alikes.

use tfrelay_profile::{ApiRequest, Record, Repetition, ServiceRate};

use super::{AWS, AZURE, PROVIDER, Run, assert_says};
use crate::Format;
use crate::overview::Overview;

impl Run {
    /// A request of 100 ms whose log names no type, as Azure's. `backoff` makes it a retry.
    pub fn request(&mut self, service: &str, caller: u64, start: u64, status: u16, backoff: u64) {
        self.0.push(Record::Request(ApiRequest {
            provider: AZURE.into(),
            service: service.into(),
            operation: "GET".into(),
            caller: caller as u32,
            start_us: start * 1000,
            duration_us: if status == 0 { 0 } else { 100_000 },
            attempt: 1 + u32::from(backoff > 0),
            backoff_us: backoff * 1000,
            throttled: status == 429,
            status,
            ..ApiRequest::default()
        }));
    }

    fn azure(&mut self, method: &str, start: u64, duration: u64) -> &mut tfrelay_profile::Call {
        let number = self.0.len() as u32;
        let call = self.call(method, start, duration);
        (call.provider, call.number) = (AZURE.into(), number);
        call
    }

    /// A call of four seconds, most of them a back-off.
    fn refused(&mut self, method: &str, service: &str, caller: u64) {
        self.azure(method, 0, 4000);
        self.request(service, caller, 0, 429, 0);
        self.request(service, caller, 3900, 200, 3800);
    }
}

#[test]
fn reads_that_time_out_after_a_refusal_are_throttled_and_make_no_retry() {
    let mut run = Run::of("plan");
    for read in 0..10 {
        let start = read / 5 * 3000;
        run.azure("ReadResource", start, 3000).failed = true;
        run.request("Network", read, start, 429, 0);
        run.request("Network", read, start + 4100, 0, 4000);
    }
    let report = run.end(7200, 1);
    assert_eq!(report.ids(), ["throttling"]);
    let said = [
        "refused 10 of 10",
        "10 calls failed after a refusal",
        "timeout",
    ];
    assert_says(&report.first("throttling"), &said, &[]);
}

#[test]
fn a_read_that_hangs_beside_a_refusal_that_was_retried_is_not_throttled() {
    let mut run = Run::of("plan");
    run.refused("ReadResource", "Network", 1);
    run.azure("ReadResource", 0, 6000).failed = true;
    run.request("Network", 2, 0, 503, 0);
    run.request("Network", 2, 1100, 0, 1000);
    let report = run.end(6000, 1);
    report.first("failed-reads");
    assert_eq!(report.analysis.api_services[0].counts.requests, 4);
}

#[test]
fn throttled_reads_get_fast_and_throttled_changes_fast_apply() {
    for (method, is_set, said, unsaid) in [
        ("ReadResource", false, "Pass --fast,", "--fast-apply"),
        (
            "ApplyResourceChange",
            false,
            "Pass --fast-apply,",
            "--fast,",
        ),
        ("ApplyResourceChange", true, "a higher one", "--fast"),
    ] {
        let mut run = Run::of("destroy");
        run.settings().fast_apply = is_set;
        run.refused(method, "Network", 1);
        assert_says(&run.end(4000, 1).first("throttling"), &[said], &[unsaid]);
    }
}

#[test]
fn four_throttled_services_are_one_finding_and_lead_the_table() {
    let mut run = Run::of("plan");
    for caller in 0..60 {
        run.request(&format!("Busy{}", caller % 15), 100 + caller, 0, 200, 0);
    }
    for (caller, service) in (1..).zip(["W", "X", "Y", "Z"]) {
        run.refused("ReadResource", service, caller);
    }
    let report = run.end(4000, 1);
    assert_eq!(report.ids(), ["throttling"]);
    assert_eq!(report.analysis.findings[0].cost_ms.0, 3_800_000);
    let text = report.render(Format::Markdown.into());
    assert_says(&text, &["| azurerm Z | 2 | 1 |", "7 more services"], &[]);
}

#[test]
fn a_wait_for_a_turn_is_throttling_only_where_a_quota_is_known() {
    for is_known in [true, false] {
        let mut run = Run::of("plan");
        run.settings().read_ahead.push("*".into());
        for read in 0..20 {
            let call = run.azure("ReadResource", 0, read * 500 + 100);
            (call.limited_us, call.paced_us) = (read * 500_000, read * 500_000);
            run.request("Network", read, read * 500, 200, 0);
        }
        run.0.extend(is_known.then(|| learned(6.0)));
        let report = run.end(10_000, 1);
        let text = report.render(Format::Markdown.into());
        assert_eq!(text.contains("another run that shares its quota"), is_known);
        assert_says(&text, &[], &["Parallelism is", "chain"]);
    }
}

fn learned(per_second: f64) -> Record {
    Record::ServiceRate(ServiceRate {
        provider: AZURE.into(),
        service: "Network".into(),
        per_second,
    })
}

#[test]
fn a_run_that_was_spared_the_shared_quota_gets_no_more_parallelism() {
    let runs = ["refused", "spared"].map(|name| {
        let mut run = Run::of("plan");
        run.header().directory = name.into();
        for read in 0..100 {
            run.azure("ReadResource", read / 10 * 400, 400);
            run.request("Network", 10 + read, read / 10 * 400, 200, 0);
        }
        if name == "refused" {
            run.refused("ReadResource", "Network", 1);
        }
        run.end(4000, 1).analysis
    });
    assert!(runs[1].findings[0].advice.contains("-parallelism=40"));
    let findings = Overview::of(runs.into(), Vec::new()).findings;
    let ids = Vec::from_iter(findings.iter().map(|it| it.finding.id.to_string()));
    assert_eq!(ids, ["throttling"]);
}

#[test]
fn the_rate_is_the_measured_one_and_no_floor_is_claimed() {
    let mut run = Run::of("plan");
    run.refused("ReadResource", "Network", 1);
    // A burst at first, and then two a second.
    for (caller, start) in (2..).zip([500, 1000, 1500, 2000, 2500, 3000, 3500]) {
        run.request("Network", caller, start, 200, 0);
    }
    run.0.push(learned(9.9));
    let text = run.end(4000, 1).render(Format::Markdown.into());
    let unsaid = ["9.9", "floor", "unavoidable"];
    assert_says(&text, &["accepted 2.1 a second"], &unsaid);
}

/// Forty changes of 25 s, ten at a time.
fn four_waves(provider: &str, blocks: u64, adjust: impl Fn(&mut Run)) -> crate::Report {
    let mut run = Run::of("apply");
    for block in 0..blocks {
        run.block(&format!("p_thing.b{block}"), |it| {
            (it.repetition, it.provider) = (Repetition::Count, provider.into());
        });
    }
    for change in 0..40 {
        let call = run.call("ApplyResourceChange", change / 10 * 25_000, 25_000);
        call.address = Some(format!("p_thing.b{}[{change}]", change * blocks / 40));
        call.provider = provider.into();
    }
    adjust(&mut run);
    run.end(100_000, 1)
}

#[test]
fn changes_that_wait_for_slots_are_told_from_waves_that_depend_on_each_other() {
    let queued = four_waves(AWS, 1, |_| ()).first("queued-changes");
    assert_says(&queued, &["slot for 75.0 s", "Pass --fast-apply,"], &[]);
    let unseen = four_waves(PROVIDER, 1, |_| ()).first("queued-changes");
    assert_says(&unseen, &["-parallelism=40"], &["--fast-apply"]);
    assert_eq!(four_waves(AWS, 4, |_| ()).ids(), [""; 0]);
    let free = four_waves(AWS, 1, |run| run.header().parallelism = 20);
    assert_eq!(free.ids(), [""; 0]);
}

#[test]
fn changes_that_the_provider_makes_one_at_a_time_do_not_wait_for_slots() {
    let mut run = Run::of("apply");
    for change in 0..40_u64 {
        let start = change.saturating_sub(9) * 1000;
        run.call("ApplyResourceChange", start, (change + 1) * 1000 - start);
    }
    assert_eq!(run.end(40_000, 1).ids(), [""; 0]);
}
