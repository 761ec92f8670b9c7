//! Tells a person of slow steps and of warnings.
//!
//! - Assumes: no lock is held, since the listeners are the application's code.
//! - Takes no untrusted input.

/// Where the steps of some slow work go, and its warnings.
#[derive(Clone, Copy)]
pub struct Notices<'a> {
    pub on_step: &'a dyn Fn(&str),
    pub on_warning: Option<&'a (dyn Fn(&str) + Send + Sync)>,
}

impl Notices<'_> {
    /// For work that nobody is watching.
    pub const TRACED: Self =
        Self { on_step: &|step| tracing::info!("{step}"), on_warning: Some(&|_| {}) };

    pub fn step(self, step: &str) {
        (self.on_step)(step);
    }

    pub fn warn(self, warning: &str) {
        tracing::warn!("{warning}");
        match self.on_warning {
            Some(listener) => listener(warning),
            // As `SandboxBuilder::on_progress` promises.
            None => self.step(&format!("warning: {warning}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_warning_is_a_step_only_if_nothing_else_hears_it() {
        let (sender, heard) = mpsc::channel();
        let on_step = &|text: &str| sender.send(format!("step {text}")).unwrap();
        let on_warning = |text: &str| sender.send(format!("own {text}")).unwrap();
        Notices { on_step, on_warning: Some(&on_warning) }.warn("a");
        Notices { on_step, on_warning: None }.warn("b");
        assert_eq!(heard.try_iter().collect::<Vec<_>>(), ["own a", "step warning: b"]);
    }
}
