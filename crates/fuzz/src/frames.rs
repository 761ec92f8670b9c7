//! The frames that come from the Python guest: values, the outcome, and calls of host functions.

use std::sync::Arc;
use std::time::Instant;

use arbitrary::Result;

use super::generate::{damage, encoded, pick, several, text, value};
use super::{Input, allocation, scene};
use wardian_base::executor::block_on;
use wardian_data::value::object_bytes;
use wardian_data::value::wire::{Reader, WireError};
use wardian_data::{Request, Value};
use wardian_run::functions::{Bindings, Function, Obstacle, Registry};
use wardian_run::{ClaimedOutcome, Deadline, Job, Work};

/// What `docs/security.md` allows decoding a frame to take.
fn decoding_bound(frame: &[u8]) -> usize {
    6 * frame.len() + 4096
}

pub fn values(input: &mut Input<'_>) -> Result<()> {
    let sound = encoded(&value(input, 4)?);
    let exact = sound.len() as u64;
    // As bytes, since NaN does not equal itself.
    assert_eq!(encoded(&Reader(&sound).value(exact).unwrap()), sound);
    assert_eq!(Reader(&sound).value(exact - 1), Err(WireError::TooLarge));

    let frame = damage(input, sound)?;
    std::hint::black_box(object_bytes(&frame));
    let decode = || Reader(&frame).value(u64::MAX);
    if let Ok(decoded) = allocation::within(decoding_bound(&frame), decode) {
        let again = encoded(&decoded);
        // Small frames are not looked through, since no item takes more than this.
        assert!(object_bytes(&again) <= 32 * again.len() as u64);
        assert_eq!(encoded(&Reader(&again).value(u64::MAX).unwrap()), again);
        if let Some(json) = decoded.as_json() {
            let json = serde_json::to_string(&json).unwrap();
            assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), decoded);
        }
    }
    Ok(())
}

/// Through the real interpreter, and its side of the encoding.
pub fn round_trips(input: &mut Input<'_>) -> Result<()> {
    let sent = value(input, 4)?;
    let outcome =
        scene::sandbox().run_blocking(Request::new("x").input("x", sent.clone())).unwrap();
    scene::check_outcome(&outcome, scene::sandbox().policy());
    // As text, in which all NaNs are equal.
    assert_eq!(format!("{:?}", outcome.result), format!("{:?}", Some(sent)), "{outcome:?}");
    Ok(())
}

pub fn outcomes(input: &mut Input<'_>) -> Result<()> {
    let ending = input.int_in_range(0..=6)?;
    let mut fields = match ending {
        0 => [value(input, 3)?, text(input)?.into(), input.arbitrary::<bool>()?.into()],
        2 => [input.arbitrary::<i64>()?.into(), Value::None, Value::None],
        _ => [text(input)?.into(), text(input)?.into(), text(input)?.into()],
    };
    if input.ratio(1, 4)? {
        fields[input.choose_index(3)?] = value(input, 1)?;
    }
    let warnings = several(input, 2, text)?.into();
    let position = several(input, 3, |input| value(input, 0)).map(Value::Tuple)?;
    let rest = [warnings, position].into_iter().take(input.int_in_range(1..=2)?);
    let reply = [ending.into()].into_iter().chain(fields).chain(rest).collect();
    let (frame, policy) = (damage(input, encoded(&Value::Tuple(reply)))?, scene::policy());
    let decode = || ClaimedOutcome::decode(&frame, &policy.limits);
    if let Ok(ClaimedOutcome { outcome, .. }) = allocation::within(decoding_bound(&frame), decode) {
        scene::check_outcome(&outcome, &policy);
        let endings = [outcome.ok(), outcome.exit_code.is_some(), outcome.error.is_some()];
        assert_eq!(endings.iter().filter(|is_so| **is_so).count(), 1, "{outcome:?}");
    }
    Ok(())
}

/// `echo` returns its arguments, `unapproved` must never run, and `later` is external.
pub fn three_functions() -> Arc<Bindings> {
    let echo = Function::new_async("echo", async |call| {
        let names: std::collections::HashSet<_> = call.kwargs.iter().map(|pair| &pair.0).collect();
        assert_eq!(names.len(), call.kwargs.len(), "a keyword came twice");
        Ok(Value::Tuple(call.args))
    });
    let unapproved = Function::new("unapproved", |_| panic!("it ran")).changes_state();
    let registry = Registry::new(
        vec![echo.awaitable(), unapproved, Function::external("later").awaitable()],
        None,
        scene::policy().functions,
    );
    Bindings::new(Arc::new(registry.unwrap()), Vec::new())
}

pub fn call_frame(input: &mut Input<'_>) -> Result<Vec<u8>> {
    let args = Value::Tuple(several(input, 3, |input| value(input, 2))?);
    let kwargs = several(input, 2, |input| Ok((pick(input, &["a", "b"])?, value(input, 1)?)))?;
    damage(input, encoded(&Value::Tuple(vec![args, kwargs.into_iter().collect()])))
}

pub fn host_calls(input: &mut Input<'_>) -> Result<()> {
    let policy = scene::policy();
    let limits = policy.functions;
    let (job, _) = Job::bare(Request::new(""), &policy.limits, Work::Run);
    let job = Job { functions: Some(three_functions()), ..job };
    job.progress.facts().calls = Some(Vec::new());
    let deadline = Deadline::new(Instant::now(), policy.limits.timeout, None);
    let mut host_calls = job.host_calls(&deadline).unwrap();
    for earlier_calls in 0..limits.calls + 2 {
        let (index, frame) = (pick(input, &[0, 0, 0, 1, 2])?, call_frame(input)?);
        // Whatever the frame's size. A panic in a function comes out as an error.
        let answer = allocation::within(64 << 10, || {
            block_on(host_calls.call(index, &frame, Obstacle::ToAll("no")))
        })
        .unwrap();
        let mut answer = Reader(&answer);
        assert_eq!(answer.tuple(), Ok(2));
        let has_returned = answer.value(limits.size).unwrap() == Value::None;
        answer.value(limits.size).unwrap();
        assert!(!has_returned || (index == 0 && earlier_calls < limits.calls));
    }
    assert!(
        block_on(host_calls.call(input.int_in_range(3..=u32::MAX)?, &[], Obstacle::None)).is_err()
    );
    Ok(())
}

#[test]
fn the_frames_that_take_most_to_hold_stay_within_the_bound() {
    let in_a_list = |item| Value::List(vec![item]);
    for items in [vec![Value::None; 1025], vec![in_a_list(in_a_list(Value::None)); 999]] {
        let frame = encoded(&Value::List(items));
        allocation::within(decoding_bound(&frame), || Reader(&frame).value(u64::MAX)).unwrap();
    }
}
