//! Saving a session, and loading one.
//!
//! - Assumes: the application keeps a blob as private as the session's data.
//! - Does not trust: a blob.

use super::Session;
use crate::sandbox::saved;
use crate::sandbox::shared::Sandbox;
use wardian_base::line::Line;
use wardian_base::{Error, Result, fork};

impl Session {
    /// Its state after the last call that has ended or been suspended, with all that is needed to
    /// [load](Sandbox::load) it in any later release. It blocks while it packs that.
    ///
    /// ```
    /// use wardian::{Policy, Request, Sandbox};
    ///
    /// let session = Sandbox::new(Policy::default())?.session()?;
    /// session.run_blocking(Request::new("numbers = iter(range(9)); next(numbers)"))?;
    /// let loaded = Sandbox::new(Policy::default())?.load(&session.save()?)?;
    /// assert_eq!(loaded.run_blocking(Request::new("next(numbers)"))?.result, Some(1.into()));
    /// # Ok::<(), wardian::Error>(())
    /// ```
    pub fn save(&self) -> Result<Vec<u8>> {
        fork::check()?;
        saved::write(&*self.state()?, self.sandbox.policy(), true)
    }

    /// A far smaller blob, whose guest stays in the sandbox's [state folder](crate::SandboxBuilder::state).
    pub fn save_without_guest(&self) -> Result<Vec<u8>> {
        fork::check()?;
        let no_folder =
            "a session can be saved without its guest only if the sandbox has a state folder";
        let folder = self.sandbox.0.state.as_ref().ok_or_else(|| Error::config(no_folder))?;
        let state = self.state()?;
        folder.keep_guest(&state.interpreter)?;
        saved::write(&state, self.sandbox.policy(), false)
    }
}

impl Sandbox {
    /// Opens a saved session as a new one, under this sandbox's policy and with its functions.
    ///
    /// It blocks, and for as long as a first use does if the session has a guest that is new here.
    pub fn load(&self, blob: &[u8]) -> Result<Session> {
        fork::check()?;
        Session::open(self, saved::read(self, blob)?, Line::default())
    }
}
