//! The ways to run a request, with or without a session, and to resume one.
//!
//! - Assumes: each goes through the driver, and so leaves one record.
//! - Does not trust: the request.

use super::attempt::Attempt;
use super::audit::RecordKind;
use super::driver::{Admitted, Venue};
use super::session::{Answers, Session};
use super::shared::Sandbox;
use wardian_base::executor::block_on;
use wardian_base::{Result, fork};
use wardian_data::{InvalidRequest, Outcome, Request};
use wardian_run::{Script, Work};

impl Sandbox {
    /// Runs a request in a fresh instance.
    ///
    /// The guest runs on the task that polls this future, and yields to other tasks several times
    /// a millisecond. Dropping the future stops the guest and removes its files.
    pub async fn run(&self, request: Request) -> Result<Outcome> {
        self.start(request).await
    }

    /// [`run`](Self::run), but the request arrives now and not at the first poll. It has an audit
    /// record even if the future is never polled.
    pub fn start(&self, request: Request) -> impl Future<Output = Result<Outcome>> + Send + use<> {
        self.start_work(request, Work::run)
    }

    pub(super) fn start_work<F: FnOnce(Script) -> Work>(
        &self,
        request: Request,
        work: F,
    ) -> impl Future<Output = Result<Outcome>> + Send + use<F> {
        fork::guarded(|| drive_alone(Admitted::new(self, request, work)))
    }

    /// [`run`](Self::run), on the calling thread. It needs no async runtime.
    pub fn run_blocking(&self, request: Request) -> Result<Outcome> {
        block_on(self.run(request))
    }

    /// Answers a request that could not be read with the status `rejected`, and records that.
    pub fn reject(&self, invalid: InvalidRequest) -> Result<Outcome> {
        fork::check()?;
        let attempt = Attempt::new(self, RecordKind::Run, invalid.id, invalid.caller.as_deref())?;
        attempt.finish(Ok(Outcome::invalid(invalid.message)))
    }
}

pub(super) async fn drive_alone(admitted: Result<Admitted>) -> Result<Outcome> {
    admitted?.drive(Venue::alone()).await
}

impl Session {
    /// Runs code after any earlier calls have ended, with the policy's limits for one run. The call
    /// takes its place in line when the future is first polled.
    ///
    /// A call that hits a limit, crashes, or is cancelled or dropped leaves the session as it was
    /// before, files included. An exception keeps what the code did, as in a notebook. A request's
    /// seed or fixed clock also holds for later calls.
    pub async fn run(&self, request: Request) -> Result<Outcome> {
        self.start(request).await
    }

    /// [`run`](Self::run), but the call takes its place now. Later calls wait until the future has
    /// been polled to its end or dropped, on whichever task or thread.
    pub fn start(&self, request: Request) -> impl Future<Output = Result<Outcome>> + Send + use<> {
        fork::guarded(|| self.join_line(Admitted::new(&self.sandbox, request, Work::run)))
    }

    /// [`run`](Self::run), on the calling thread.
    pub fn run_blocking(&self, request: Request) -> Result<Outcome> {
        block_on(self.run(request))
    }

    /// Lets the suspended call go on as far as it can, with the options that it began with. It
    /// takes its place in line now.
    ///
    /// The outcome has only the output that is new. An id that is unknown or has had its answer is
    /// an error of the kind `Resume`, which changes nothing.
    pub fn resume(&self, answers: Answers) -> impl Future<Output = Result<Outcome>> + Send + use<> {
        fork::guarded(|| self.join_line(Admitted::resuming(&self.sandbox, answers)))
    }

    /// [`resume`](Self::resume), on the calling thread.
    pub fn resume_blocking(&self, answers: Answers) -> Result<Outcome> {
        block_on(self.resume(answers))
    }

    fn join_line(
        &self,
        mut admitted: Result<Admitted>,
    ) -> impl Future<Output = Result<Outcome>> + Send + use<> {
        let venue = Venue::Session(self.clone(), self.line.join());
        // Its record names the session even if the future is never polled.
        if let Ok(admitted) = &mut admitted {
            admitted.attempt.set_session(self.id());
        }
        async { admitted?.drive(venue).await }
    }
}
