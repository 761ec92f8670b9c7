//! `wardian serve`.

use std::path::Path;

use anyhow::{Result, bail};
use wardian_server::{HttpServer, Quota, Settings, Stopped, callers_file};

use crate::args::{SandboxArgs, ServeArgs};
use crate::exit::{self, Usage};
use crate::{runtime, terminal};

pub fn serve(args: &ServeArgs) -> Result<u8> {
    let settings = Settings {
        listen: args.listen,
        has_tokens: args.tokens.is_some(),
        allow_hosts: args.allow_hosts.clone(),
        allow_origins: args.allow_origins.clone(),
        max_body: args.max_body,
        max_connections: args.max_connections.get().into(),
        client_timeout: args.client_timeout,
        speaks_sandbox_fusion: args.sandbox_fusion,
    };
    let usual = Quota {
        concurrency: args.concurrency,
        queue: args.queue.unwrap_or(if args.sandbox_fusion { 4096 } else { 128 }),
        calls_per_minute: None,
        buffered: args.max_buffered.unwrap_or(Quota::usual_buffered(args.max_body)),
    };
    let mut server = HttpServer::new(settings, terminal::note)?;
    match &args.tokens {
        Some(path) => add_callers(&mut server, path, args, usual)?,
        None => server.add_caller(
            None,
            "anonymous",
            args.upstream.apply(args.state.apply(args.sandbox.verbose_builder()?))?,
            usual,
        )?,
    }
    Ok(match runtime::run(async { Ok(server.serve(runtime::stop_signal).await?) })? {
        Stopped::Gracefully => exit::OK,
        Stopped::Abruptly => exit::INTERRUPTED,
    })
}

fn add_callers(server: &mut HttpServer, path: &Path, args: &ServeArgs, usual: Quota) -> Result<()> {
    let callers = callers_file::read(path)?;
    let flags = &args.sandbox;
    let secrets: Vec<_> = callers.iter().filter_map(|(_, one)| one.token_env.clone()).collect();
    let upstream = args.upstream.load()?;
    for (hash, listed) in callers {
        let policy = listed.policy.or(flags.policy.clone());
        let sandbox = SandboxArgs { policy, ..flags.clone() };
        let name = listed.name;
        let passed = sandbox.policy()?.environment.pass;
        if let Some(secret) = passed.iter().find(|name| secrets.contains(name)) {
            bail!(Usage(format!(
                "the policy of {name:?} passes the token in ${secret} to the guest"
            )));
        }
        let quota = Quota {
            concurrency: listed.concurrency.unwrap_or(usual.concurrency),
            queue: listed.queue.unwrap_or(usual.queue),
            calls_per_minute: listed.calls_per_minute.map(u32::from),
            ..usual
        };
        let builder = args.state.apply(sandbox.verbose_builder()?);
        let builder = match &upstream {
            Some(upstream) => builder.upstream(&upstream.only(&listed.upstream)?),
            None if listed.upstream.is_empty() => builder,
            None => bail!(Usage(format!("{name:?} has upstream servers, so give --upstream"))),
        };
        server.add_caller(Some(hash), &name, builder, quota)?;
    }
    Ok(())
}
