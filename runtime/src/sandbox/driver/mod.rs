//! Takes every call from its admission to its audit record.
//!
//! A call is some [`Work`](wardian_run::Work) in a [`Venue`]. The work says what the guest does, and
//! the venue how its interpreter starts and ends:
//!
//! | Venue | Start | End | Journal |
//! |---|---|---|---|
//! | `Alone` | `Snapshot` | `ShutDown` | If it has an asker, for approvals |
//! | `Session` | `Pages` | `Keep` | If anything could suspend it, for any answer |
//!
//! - Assumes: a session's call has had its place in line since it was admitted.
//! - Does not trust: the request, and that the future is polled to its end.

mod admission;
mod alone;
mod asking;
mod execution;
mod routing;
mod turn;
mod venue;

pub(crate) use admission::Admitted;
pub(crate) use venue::Venue;

use wardian_base::Result;
use wardian_base::executor::boxed;
use wardian_data::Outcome;

impl Admitted {
    /// Runs it to its end, or until it is suspended for what no asker can answer.
    pub async fn drive(self, mut venue: Venue) -> Result<Outcome> {
        match self.attachments().asker.clone() {
            None => venue.run_part(self).await,
            // Its future is large, and most calls have no asker.
            Some(asker) => boxed(|| asking::run_all_parts(self, venue, asker)).await,
        }
    }
}
