//! `wardian agent`.

use std::io::Write;

use anyhow::{Result, anyhow};
use serde_json::json;
use wardian::dispatch::Dispatcher;
use wardian::dispatch::agent::{Agent, Ending, Transcript};
use wardian::units::format_duration;

use crate::args::AgentArgs;
use crate::chat::ChatModel;
use crate::exit::{self, Usage};
use crate::{runtime, setup, terminal};

pub fn agent(args: &AgentArgs) -> Result<u8> {
    if args.sandbox.policy()?.environment.pass.contains(&args.key_env) {
        return Err(Usage(format!(
            "the policy passes {} to the guest, which must never see the key",
            args.key_env
        ))
        .into());
    }
    let model = ChatModel::new(&args.base_url, &args.model, std::env::var(&args.key_env).ok())?;
    let mut agent =
        Agent::new(Dispatcher::new(args.upstream.apply(args.sandbox.builder()?)?.build()?)?);
    agent.caps.turns = args.max_turns;
    agent.caps.calls = args.max_calls;
    agent.caps.time = args.max_time;
    agent.caller = Some(setup::caller().into());

    let system = args.system.iter().map(|text| json!({"role": "system", "content": text}));
    let messages = system.chain([json!({"role": "user", "content": args.task})]).collect();
    let transcript = runtime::run(async move {
        let stop = runtime::stop_signal()?;
        let cancel = agent.cancel.clone();
        tokio::spawn(async move {
            stop.await;
            cancel.cancel();
        });
        Ok(agent.run(&model, messages).await)
    })?;
    report(args, &transcript)
}

fn report(args: &AgentArgs, transcript: &Transcript) -> Result<u8> {
    let capped =
        |cap: String, flag: &str| Some(format!("stopped at the cap of {cap}; {flag} raises it"));
    let (name, code, note) = match &transcript.ending {
        Ending::Finished => ("finished", exit::OK, None),
        Ending::TurnCap => {
            ("turn_cap", exit::LIMIT, capped(format!("{} turns", args.max_turns), "--max-turns"))
        }
        Ending::CallCap => (
            "call_cap",
            exit::LIMIT,
            capped(format!("{} tool calls", args.max_calls), "--max-calls"),
        ),
        Ending::TimeCap => {
            ("time_cap", exit::LIMIT, capped(format_duration(args.max_time), "--max-time"))
        }
        Ending::Cancelled => ("cancelled", exit::INTERRUPTED, None),
        Ending::ModelFailed(error) => {
            ("model_failed", exit::HOST_FAILURE, Some(format!("cannot ask the model: {error}")))
        }
        Ending::HostFailed(error) => ("host_failed", exit::HOST_FAILURE, Some(error.clone())),
        Ending::CutShort(reason) => {
            let note = format!("the model's answer was cut short: its finish_reason is {reason}");
            ("cut_short", exit::HOST_FAILURE, Some(note))
        }
        other => return Err(anyhow!("the task ended with {other:?}")),
    };
    let Transcript { text, turns, calls, messages, .. } = transcript;
    if args.json {
        let all = json!({"ending": name, "text": text, "turns": turns, "calls": calls, "messages": messages});
        writeln!(terminal::stdout(), "{all}")?;
    } else if !text.is_empty() {
        writeln!(terminal::stdout(), "{text}")?;
    }
    if let Some(note) = &note {
        terminal::note(note);
    }
    Ok(code)
}
