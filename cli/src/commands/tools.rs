//! `wardian tools` and `wardian call`.

use std::io::Write;

use anyhow::{Result, bail};
use wardian::dispatch::{Dispatcher, ToolCall};

use super::stream::{Input, longest_line};
use crate::args::{CallArgs, ToolsArgs};
use crate::interrupt::Interrupt;
use crate::lines::{self, Line, Reader};
use crate::{exit, setup, terminal};

pub fn tools(args: &ToolsArgs) -> Result<u8> {
    let definitions = Dispatcher::new(args.upstream.apply(args.sandbox.builder()?)?.build()?)?
        .definitions(args.format);
    writeln!(terminal::stdout(), "{}", serde_json::to_string_pretty(&definitions)?)?;
    Ok(exit::OK)
}

pub fn call(args: &CallArgs) -> Result<u8> {
    let input = Input::open(args.calls.as_deref())?;
    let sandbox = args.files.apply(args.state.apply(args.sandbox.builder()?));
    let sandbox = args.upstream.apply(sandbox)?.build()?;
    let dispatcher = Dispatcher::of_one_caller(sandbox, setup::caller(), args.files.out_folder()?)?;
    let interrupt = Interrupt::install()?;
    let reader = Reader::new(input.bytes, longest_line(dispatcher.sandbox().policy()));
    let cancel = interrupt.cancel.clone();
    let start = move |Line { number, text }| {
        let call = text.map_or_else(
            |why| ToolCall::unreadable(format!("line {number}: {why}")),
            ToolCall::parse,
        );
        let answer = dispatcher.dispatch(call.caller(setup::caller()).cancel_with(&cancel));
        move || {
            let answer = pollster::block_on(answer);
            if let Some(error) = answer.host_error() {
                bail!("line {number}: {error}");
            }
            Ok(answer.to_json().into_bytes())
        }
    };
    lines::answer_all(reader, terminal::stdout(), args.jobs.into(), &interrupt, start)?;
    Ok(if interrupt.cancel.is_cancelled() { exit::INTERRUPTED } else { exit::OK })
}
