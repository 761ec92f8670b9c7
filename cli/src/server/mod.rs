//! `wardian serve`, and what it shares with `wardian mcp`.

mod body;
mod caller;
mod callers_file;
mod connections;
mod gate;
mod listener;
mod mcp;
mod mcp_http;
mod mcp_stdio;
mod metrics;
mod problem;
mod routes;
mod spool;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
pub use caller::{Caller, Quota};
pub use mcp::Mcp;
use mcp_http::McpOverHttp;
pub use mcp_stdio::McpOverStdio;
use metrics::Metrics;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpSocket;

use crate::args::{SandboxArgs, ServeArgs};
use crate::exit::{self, Usage};
use crate::{runtime, terminal};

pub struct Server {
    args: ServeArgs,
    metrics: Arc<Metrics>,
    /// By the hash of the token, which is `None` if the server has no tokens.
    tenants: HashMap<Option<String>, Arc<Tenant>>,
}

pub struct Tenant {
    caller: Arc<Caller>,
    mcp: McpOverHttp,
}

pub fn serve(args: ServeArgs) -> Result<u8> {
    if !args.listen.ip().is_loopback() && args.tokens.is_none() {
        return Err(Usage(format!(
            "anyone who can reach {} could run code; give --tokens, or listen on 127.0.0.1",
            args.listen
        ))
        .into());
    }
    // Connections and sessions hold descriptors, and the usual soft limit is only 1,024.
    let allowed = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: allowed.maximum, ..allowed });
    let metrics = Arc::<Metrics>::default();
    let callers = callers(&args, &metrics)?;
    runtime::run(async move {
        let tenants = callers
            .into_iter()
            .map(|(hash, caller)| (hash, Arc::new(Tenant::new(Arc::new(caller)))))
            .collect();
        Arc::new(Server { args, metrics, tenants }).run().await
    })
}

fn callers(args: &ServeArgs, metrics: &Arc<Metrics>) -> Result<Vec<(Option<String>, Caller)>> {
    let largest_request = args.max_body.saturating_mul(caller::WAITING_FACTOR as u64);
    let buffered = args.max_buffered.unwrap_or(caller::USUAL_BUFFERED.max(largest_request));
    let usual = Quota {
        concurrency: args.concurrency,
        queue: args.queue,
        calls_per_minute: None,
        buffered,
    };
    let Some(path) = &args.tokens else {
        return Ok(vec![(
            None,
            Caller::new("anonymous", args.sandbox.verbose_builder()?, usual, metrics.clone())?,
        )]);
    };
    let listed = callers_file::read(path)?;
    let secrets: Vec<_> =
        listed.iter().filter_map(|(_, caller)| caller.token_env.clone()).collect();
    let build = |(hash, listed): (String, callers_file::Listed)| {
        let sandbox = SandboxArgs {
            policy: listed.policy.or(args.sandbox.policy.clone()),
            ..args.sandbox.clone()
        };
        if let Some(secret) =
            sandbox.policy()?.environment.pass.iter().find(|name| secrets.contains(name))
        {
            return Err(Usage(format!(
                "the policy of {:?} passes the token in ${secret} to the guest",
                listed.name
            ))
            .into());
        }
        let quota = Quota {
            concurrency: listed.concurrency.unwrap_or(usual.concurrency),
            queue: listed.queue.unwrap_or(usual.queue),
            calls_per_minute: listed.calls_per_minute.map(u32::from),
            buffered,
        };
        Ok((
            Some(hash),
            Caller::new(&listed.name, sandbox.verbose_builder()?, quota, metrics.clone())?,
        ))
    };
    listed.into_iter().map(build).collect()
}

impl Tenant {
    fn new(caller: Arc<Caller>) -> Self {
        Self { mcp: McpOverHttp::new(caller.clone()), caller }
    }
}

impl Server {
    async fn run(self: Arc<Self>) -> Result<u8> {
        let address = self.args.listen;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        let bound = socket.bind(address).and_then(|()| socket.listen(4096));
        let (listener, stop) = (
            bound.with_context(|| format!("cannot listen on {address}"))?,
            runtime::stop_signal()?,
        );
        terminal::note(&format!("listening on http://{}", listener.local_addr()?));
        let open = listener::accept_until(
            listener,
            routes::router(self.clone()),
            (self.args.max_connections.get().into(), self.args.client_timeout),
            stop,
        )
        .await;

        terminal::note("finishing the calls under way; a second signal stops them");
        let calls_end = async {
            for tenant in self.tenants.values() {
                tenant.caller.drain().await;
            }
            tokio::time::sleep(self.args.client_timeout).await;
        };
        tokio::select! {
            () = open.shutdown() => Ok(exit::OK),
            () = calls_end => Ok(exit::OK),
            () = runtime::stop_signal()? => Ok(exit::INTERRUPTED),
        }
    }
}
