//! Each kind of error that a caller can bring about.

use std::time::Duration;

use wardian::audit::AuditFile;
use wardian::{Error, ErrorKind, Policy, Request};

use crate::support::{sandbox, sandbox_with};

#[track_caller]
fn session_kind(error: Error) -> ErrorKind {
    assert!(error.kind().is_about_a_session(), "{error:?}");
    error.kind()
}

#[test]
fn a_sessions_errors_say_whether_trying_again_can_help() {
    let one = sandbox_with(|policy| (policy.sessions.max, policy.sessions.checkpoints) = (1, 0));
    let session = one.session().unwrap();
    session.run_blocking(Request::new("n = 1")).unwrap();
    assert_eq!(session_kind(one.session().unwrap_err()), ErrorKind::SessionLimit);
    assert_eq!(session_kind(session.checkpoint().unwrap_err()), ErrorKind::CheckpointLimit);
    let foreign = sandbox().session().unwrap().checkpoint().unwrap();
    assert_eq!(session_kind(session.restore(&foreign).unwrap_err()), ErrorKind::ForeignCheckpoint);
    session.close();
    assert_eq!(session_kind(session.fork().unwrap_err()), ErrorKind::SessionClosed);

    let full = sandbox_with(|policy| policy.sessions.memory = Some(1));
    assert_eq!(session_kind(full.session().unwrap_err()), ErrorKind::SessionLimit);
    let brief = sandbox_with(|policy| policy.sessions.lifetime = Duration::from_millis(1));
    let session = brief.session().unwrap();
    std::thread::sleep(Duration::from_millis(2));
    assert_eq!(session_kind(session.fork().unwrap_err()), ErrorKind::SessionExpired);
}

#[test]
fn so_do_the_others() {
    assert_eq!(Policy::load("absent").unwrap_err().kind(), ErrorKind::Config);
    assert_eq!(
        sandbox().prepare_microvm(|_| {}).unwrap_err().kind(),
        ErrorKind::MicrovmUnavailable
    );
    assert_eq!(AuditFile::open("/dev/null/log").unwrap_err().kind(), ErrorKind::Audit);
    let outcome = sandbox().run_blocking(Request::new("")).unwrap();
    assert_eq!(outcome.save_files("/dev/null/out").unwrap_err().kind(), ErrorKind::Io);
}
