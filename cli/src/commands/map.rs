//! `wardian map`.

use std::io::{BufWriter, Write};

use anyhow::Result;
use serde_json::json;
use wardian::{Mapper, Pace};
use wardian::{RowResult, Value};

use super::rows::{self, RowSource};
use super::stream::Input;
use crate::args::MapArgs;
use crate::interrupt::Interrupt;
use crate::{exit, setup, terminal};

pub fn map(mut args: MapArgs) -> Result<u8> {
    if args.options.has("result_format") {
        return Err(exit::Usage("a map has no --result-format".into()).into());
    }
    args.sandbox.policy.get_or_insert("formula".into());
    let input = Input::open(args.rows.as_deref())?;
    let sandbox = args.sandbox.builder()?.build()?;
    let formula = sandbox.compile_blocking(&args.formula)?;
    if let Some(outcome) = formula.failure() {
        super::run::print(outcome)?;
        return Ok(exit::code_for(outcome));
    }
    let progress = input.progress_bar();
    let limit = sandbox.policy().limits.value;
    let is_given = |name: &&String| args.inputs.iter().any(|(given, _)| given == *name);
    let needed: Vec<_> = formula.free_names().iter().filter(|name| !is_given(name)).collect();
    let mut source = rows::open(&args, input, &progress, &needed, 2 * limit)?;

    let interrupt = Interrupt::install()?;
    let mut request = formula.request().caller(setup::caller()).cancel_with(&interrupt.cancel);
    for (name, value) in &args.inputs {
        request = request.input(name, value.clone());
    }
    let mut mapper = Mapper::new(&sandbox, args.options.apply(request), Pace::Lazy);
    let mut output = BufWriter::new(terminal::stdout());
    let mut done = 0;
    let mut failed = 0;
    loop {
        let has_more = fill(&mut mapper, &mut source);
        while mapper.has_rows() {
            let _busy = interrupt.busy();
            for result in pollster::block_on(mapper.run())? {
                done += 1;
                failed += u64::from(!write_row(&mut output, done, &result, limit)?);
            }
            output.flush()?;
            progress.set_message(format!("{done} done, {failed} failed"));
        }
        if interrupt.cancel.is_cancelled() {
            return Ok(exit::INTERRUPTED);
        }
        if !has_more? {
            break;
        }
    }
    progress.abandon();
    if failed > 0 {
        terminal::note(&format!("{failed} of {done} rows failed"));
    }
    Ok(if failed > 0 { exit::EXCEPTION } else { exit::OK })
}

/// Says whether there may be more.
fn fill(mapper: &mut Mapper, source: &mut RowSource) -> Result<bool> {
    while let Some(row) = source()? {
        let has_room = match row {
            Ok(mut variables) => {
                variables.retain(|(name, _)| mapper.needs(name));
                mapper.push(&variables)
            }
            Err(why) => mapper.refuse(why),
        };
        if !has_room {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Says whether the row has a result.
fn write_row(output: &mut impl Write, number: u64, result: &RowResult, limit: u64) -> Result<bool> {
    let plain = result.as_ref().ok().and_then(|value| value.to_plain(limit));
    let error = match result {
        Ok(_) if plain.is_none() => {
            let message = "the result's plain form is larger than limits.value";
            let kind = "ValueError";
            let nowhere = ();
            json!({"type": kind, "message": message, "traceback": "", "line": nowhere, "column": nowhere}).to_string()
        }
        _ => serde_json::to_string(&result.as_ref().err().map(|failed| &failed.error))?,
    };
    let result = serde_json::to_string(&plain.as_ref().and_then(Value::as_json))?;
    writeln!(output, r#"{{"row":{number},"result":{result},"error":{error}}}"#)?;
    Ok(plain.is_some())
}
