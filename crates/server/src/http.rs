//! The HTTP server, from its setup to its graceful end.
//!
//! - Assumes: sandboxes are built before the runtime starts.
//! - Does not trust: that clients leave when it stops.

use std::io;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use wardian::{Error, Result, SandboxBuilder};

use crate::caller::{Caller, Quota};
use crate::cores::Cores;
use crate::mcp_http::McpOverHttp;
use crate::metrics::{Log, Metrics};
use crate::state::{HttpCaller, Server, Settings};
use crate::{listener, routes};

/// One that is not listening yet.
pub struct HttpServer {
    settings: Settings,
    metrics: Arc<Metrics>,
    callers: Vec<(Option<String>, Caller)>,
}

/// How a server ended.
pub enum Stopped {
    /// After the calls that were under way.
    Gracefully,
    /// At a second signal.
    Abruptly,
}

impl HttpServer {
    /// Refuses to serve other machines without tokens.
    pub fn new(settings: Settings, log: Log) -> Result<Self> {
        if !settings.listen.ip().is_loopback() && !settings.has_tokens {
            return Err(Error::config(format!(
                "anyone who can reach {} could run code; give --tokens, or listen on 127.0.0.1",
                settings.listen
            )));
        }
        // Connections and sessions hold descriptors, and the usual soft limit is only 1,024.
        let allowed = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: allowed.maximum, ..allowed });
        Ok(Self { settings, metrics: Metrics::new(log).into(), callers: Vec::new() })
    }

    /// Blocks while the caller's sandbox is built.
    pub fn add_caller(
        &mut self,
        token_hash: Option<String>,
        name: &str,
        sandbox: SandboxBuilder,
        quota: Quota,
    ) -> Result<()> {
        self.callers
            .push((token_hash, Caller::new(name, sandbox, quota, self.metrics.clone(), None)?));
        Ok(())
    }

    /// Each call of `next_signal` starts to listen for one request to stop.
    pub async fn serve<F: Future<Output = ()>>(
        self,
        next_signal: impl Fn() -> io::Result<F>,
    ) -> io::Result<Stopped> {
        let Self { settings, metrics, callers } = self;
        let with_mcp = |(hash, caller)| {
            let caller = Arc::<Caller>::new(caller);
            (hash, Arc::new(HttpCaller { mcp: McpOverHttp::new(caller.clone()), caller }))
        };
        let log = metrics.log;
        let callers_by_token = callers.into_iter().map(with_mcp).collect();
        let server = Arc::new(Server { settings, metrics, cores: Cores::new(), callers_by_token });

        let listener = listen(&server.settings)?;
        let stop = next_signal()?;
        log(&format!("listening on http://{}", listener.local_addr()?));
        let router = routes::router(server.clone());
        let open = listener::accept_until(listener, router, &server.settings, log, stop).await;

        log("finishing the calls under way; a second signal stops them");
        let calls_end = async {
            for who in server.callers_by_token.values() {
                who.caller.drain().await;
            }
            tokio::time::sleep(server.settings.client_timeout).await;
        };
        tokio::select! {
            () = open.shutdown() => Ok(Stopped::Gracefully),
            () = calls_end => Ok(Stopped::Gracefully),
            () = next_signal()? => Ok(Stopped::Abruptly),
        }
    }
}

fn listen(Settings { listen: address, .. }: &Settings) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    let bound = socket.bind(*address).and_then(|()| socket.listen(4096));
    bound.map_err(|why| io::Error::new(why.kind(), format!("cannot listen on {address}: {why}")))
}
