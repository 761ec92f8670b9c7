//! What `/metrics` reports. It names no caller, since every caller may read it.
//!
//! - Assumes: labels come from fixed sets, which bounds their number.
//! - Takes no untrusted input.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use wardian::dispatch::Answer;
use wardian::{Outcome, Status};

/// Takes a line for the operator.
pub type Log = fn(&str);

type Counters<const LABELS: usize> = Family<[(&'static str, String); LABELS], Counter>;

pub struct Metrics {
    pub log: Log,
    registry: Registry,
    requests: Counters<2>,
    runs: Counters<1>,
    tool_calls: Counters<1>,
    seconds: Histogram,
    in_flight: Gauge,
}

impl Metrics {
    pub fn new(log: Log) -> Self {
        let mut registry = Registry::with_prefix("wardian");
        let requests = Counters::default();
        let runs = Counters::default();
        let tool_calls = Counters::default();
        let seconds = Histogram::new(exponential_buckets(0.0001, 4.0, 11));
        let in_flight = Gauge::default();
        registry.register("http_requests", "Requests, by route and status code", requests.clone());
        registry.register("runs", "Runs through the JSON routes, by status", runs.clone());
        registry.register("tool_calls", "Tool calls, by result", tool_calls.clone());
        registry.register("call_seconds", "From a call's admission to its answer", seconds.clone());
        registry.register(
            "calls_in_flight",
            "Calls that are running or waiting",
            in_flight.clone(),
        );
        Self { log, registry, requests, runs, tool_calls, seconds, in_flight }
    }

    pub fn start(&self) -> InFlight {
        self.in_flight.inc();
        InFlight {
            started: std::time::Instant::now(),
            gauge: self.in_flight.clone(),
            seconds: self.seconds.clone(),
        }
    }

    pub fn note_request(&self, route: &str, code: u16) {
        self.requests.get_or_create(&[("route", route.into()), ("code", code.to_string())]).inc();
    }

    pub fn note_outcome(&self, outcome: &Outcome) {
        self.note_run(outcome.status);
    }

    pub fn note_run(&self, status: Status) {
        self.runs.get_or_create(&[("status", status.to_string())]).inc();
    }

    /// A failure of the host also goes to the operator, since the model is not told its cause.
    pub fn note_answer(&self, answer: &Answer) {
        let result = match answer.host_error() {
            Some(error) => {
                (self.log)(&error.to_string());
                "host_error"
            }
            None if answer.is_error() => "error",
            None => "ok",
        };
        self.tool_calls.get_or_create(&[("result", result.into())]).inc();
    }

    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text)
    }
}

/// Counts a call as in flight until it is dropped.
pub struct InFlight {
    started: std::time::Instant,
    gauge: Gauge,
    seconds: Histogram,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.gauge.dec();
        self.seconds.observe(self.started.elapsed().as_secs_f64());
    }
}
