//! Generated Python programs whose file operations must do what the model of the quotas says.
//!
//! They run as one fresh call, or as calls of a session that is forked and rolled back on the way.

use arbitrary::Result;

use super::generate::{pick, several};
use super::quota_model::{Model, Refused};
use super::{Input, allocation, scene};
use wardian_data::{Outcome, Request, Status};

const HELPERS: &str = "
import errno, os, sys, _wardian_native
sys.marked = True
held = {}
def opened(number, path, flags):
    if number in held: os.close(held.pop(number))
    held[number] = os.open(path, os.O_RDWR | os.O_CREAT | flags)
def duplicated(number, copy):
    held[copy] = os.dup2(held[number], held[copy]) if copy in held else os.dup(held[number])
def piped():
    ends = os.pipe()
    assert os.write(ends[1], b'through') == 7 and os.read(ends[0], 9) == b'through'
    for end in ends: os.close(end)
def expect(step, refusal, used):
    try: step(); found = None
    except (OSError, KeyError) as error:
        known = {errno.ENOSPC: 'NoSpace', errno.EMFILE: 'TooManyOpen'}
        found = known.get(getattr(error, 'errno', 0), 'Otherwise')
    assert (found, _wardian_native.space()[1]) == (refusal, used), found
def holds(number, content):
    assert os.pread(held[number], 9999, 0).hex() == content
";

fn path(input: &mut Input<'_>) -> Result<String> {
    let depth = pick(input, &[1, 1, 1, 2, 2, 3])?;
    Ok((0..depth)
        .map(|_| pick(input, &["a", "a", "b", "é"]))
        .collect::<Result<Vec<_>>>()?
        .join("/"))
}

/// Does one thing to the model, and gives the line of Python that must do the same.
fn step(input: &mut Input<'_>, model: &mut Model) -> Result<String> {
    let (number, name) = (input.int_in_range(0..=4)?, path(input)?);
    let size = pick(input, &[0, 1, 7, 499, 1000, 1500, 3000, 3001])?;
    let (code, done): (_, Result<(), Refused>) = match input.int_in_range(0..=21)? {
        0..=3 => {
            let flags = pick(input, &["0", "0", "os.O_TRUNC"])?;
            (
                format!("opened({number}, '{name}', {flags})"),
                model.open(number, &name, flags != "0"),
            )
        }
        4..=6 => {
            let (byte, count) = (input.arbitrary::<u8>()?, pick(input, &[1, 500, 1500])?);
            let code = format!("os.pwrite(held[{number}], bytes([{byte}]) * {count}, {size})");
            (code, model.write(number, size, &vec![byte; count]))
        }
        7 => (format!("os.ftruncate(held[{number}], {size})"), model.resize(number, size)),
        8 => {
            let content = model.read(number).map(wardian_base::hash::hex);
            (format!("holds({number}, {:?})", content.as_deref().unwrap_or("")), content.map(drop))
        }
        9 => (format!("os.close(held.pop({number}))"), model.close(number)),
        10 | 11 => (format!("os.mkdir('{name}')"), model.make_folder(&name)),
        12 => (format!("os.unlink('{name}')"), model.remove(&name, false)),
        13 => (format!("os.rmdir('{name}')"), model.remove(&name, true)),
        14 | 15 => {
            let to = path(input)?;
            (format!("os.link('{name}', '{to}')"), model.link(&name, &to))
        }
        16 => {
            let target = format!("/none{}", "/.".repeat(size / 2));
            (format!("os.symlink('{target}', '{name}')"), model.symbolic_link(&target, &name))
        }
        17 | 18 => {
            let copy = input.int_in_range(0..=4)?;
            (format!("duplicated({number}, {copy})"), model.duplicate(number, copy))
        }
        19 => ("piped()".into(), model.require_descriptors(2)),
        _ => {
            let to = path(input)?;
            (format!("os.rename('{name}', '{to}')"), model.rename(&name, &to))
        }
    };
    let refusal = done.map_or_else(|refusal| format!("'{refusal:?}'"), |()| "None".into());
    Ok(format!("expect(lambda: {code}, {refusal}, {})\n", model.bytes()))
}

fn steps(input: &mut Input<'_>, model: &mut Model, most: u8) -> Result<String> {
    Ok(several(input, most, |input| step(input, model))?.concat())
}

fn checked(run: impl FnOnce() -> wardian_base::Result<Outcome>, status: Status) -> Outcome {
    let outcome = run().unwrap();
    scene::check_outcome(&outcome, scene::sandbox().policy());
    assert_eq!(outcome.status, status, "{outcome:#?}");
    outcome
}

fn check_files(outcome: &Outcome, model: &Model) {
    let files = outcome.files.iter().map(|file| (file.path.as_str(), file.content.as_slice()));
    assert_eq!(files.collect::<std::collections::BTreeMap<_, _>>(), model.files());
}

pub fn programs(input: &mut Input<'_>) -> Result<()> {
    let sandbox = scene::sandbox();
    let mut model = Model::new(sandbox.policy().workspace.clone());
    let first = Request::new(format!("{HELPERS}{}", steps(input, &mut model, 40)?));
    if input.arbitrary()? {
        let run = || allocation::within(2 << 20, || sandbox.run_blocking(first));
        check_files(&checked(run, Status::Ok), &model);
    } else {
        let mut sessions = vec![(sandbox.session().unwrap(), model)];
        check_files(&checked(|| sessions[0].0.run_blocking(first), Status::Ok), &sessions[0].1);
        for _ in 0..input.int_in_range(1..=6)? {
            let chosen = input.choose_index(sessions.len())?;
            let (session, model) = &mut sessions[chosen];
            let (ending, status) = match input.int_in_range(0..=3)? {
                0 => ("os.abort()", Status::Crashed),
                1 => {
                    let fork = (session.fork().unwrap(), model.clone());
                    sessions.push(fork);
                    continue;
                }
                _ => ("", Status::Ok),
            };
            let mut after = model.clone();
            let request = Request::new(steps(input, &mut after, 15)? + ending);
            if checked(|| session.run_blocking(request), status).ok() {
                *model = after;
            }
        }
        for (session, model) in &sessions {
            // Moving a file makes it an artifact.
            let touch = "for fd in held.values(): os.close(fd)\n\
                for name in os.listdir(): os.rename(name, 'x'); os.rename('x', name)";
            check_files(&checked(|| session.run_blocking(Request::new(touch)), Status::Ok), model);
        }
    }
    scene::check_next_run_is_clean();
    Ok(())
}
