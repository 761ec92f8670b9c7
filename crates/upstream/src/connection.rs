//! One server's connection, and its list of tools. A task keeps both, and
//! starts the server again when a call needs it. No call is ever sent twice.
//!
//! - Assumes: callers bound their own waits.
//! - Does not trust: that the server starts, answers, stays, or ends its list.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rmcp::model::{
    ClientConfig, ClientRequest, Implementation, ListToolsRequest, PaginatedRequestParams,
    ProtocolVersion, ServerResult,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions,
    RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, Peer, RoleClient};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;

use super::child::Child;
use super::config::{Address, Config};
use super::screen::{self, Screen};
use super::stdio::Stdio;
use super::tools::Tools;
use super::web::Web;
use crate::http::{http_client, root_cause};
use wardian_base::executor::{one_thread, race, sleep_until, start_runtime};
use wardian_base::fork;
use wardian_base::lock::lock;
use wardian_base::per_process::PerProcess;
use wardian_formats::text::cut;
use wardian_run::functions::Warn;

/// Long enough for `npx` or `uvx` to install it.
const TIME_TO_START: Duration = Duration::from_secs(120);
const TIME_FOR_A_PAGE: Duration = Duration::from_secs(30);
const TIME_TO_CLOSE: Duration = Duration::from_secs(1);
/// So long, calls get the failure of the last start, and cause no other.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);
const PAUSE_BETWEEN_LISTS: Duration = Duration::from_millis(50);
/// Not every server says when its list changes.
const LIFE_OF_A_LIST: Duration = Duration::from_secs(60);
const MOST_PAGES: usize = 1000;

pub(super) struct Connection {
    pub config: Arc<Config>,
    /// With the generation of the process that started it.
    task: Mutex<Option<(Arc<Link>, AbortHandle, u64)>>,
    warn: Mutex<Option<Warn>>,
}

#[derive(Clone)]
pub(super) enum ConnectionState {
    Starting,
    Ready(Ready),
    Failed { why: String, until: Instant },
}

#[derive(Clone)]
pub(super) struct Ready {
    pub peer: Peer<RoleClient>,
    pub tools: Arc<Tools>,
    /// What the server wants a model to know.
    pub instructions: Arc<str>,
    /// When the list was asked for.
    listed: Instant,
}

impl Ready {
    /// rmcp fails the open calls a moment before it refuses new ones. A call in between would fail
    /// too, in place of starting the server again.
    pub async fn wait_until_closed(&self) {
        let latest = Instant::now() + TIME_TO_CLOSE;
        while !self.peer.is_transport_closed() && Instant::now() < latest {
            let _ = sleep_until(Instant::now() + Duration::from_millis(1)).await;
        }
    }
}

struct Link {
    config: Arc<Config>,
    state: watch::Sender<ConnectionState>,
    /// Asks for a new list, or a new start.
    wanted: Notify,
    started: Instant,
    list_changed: Mutex<Instant>,
    warn: Option<Warn>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    #[serde(borrow)]
    tools: Vec<&'a RawValue>,
    next_cursor: Option<String>,
}

/// Reading a large message takes long, so it is not the runtime whose thread fires the timers.
fn servers_runtime() -> std::io::Result<Handle> {
    static STARTED: PerProcess<Runtime> = PerProcess::new();
    start_runtime(&STARTED, || one_thread("wardian-servers"))
}

impl Connection {
    pub fn new(config: Config) -> Self {
        Self { config: config.into(), task: Mutex::default(), warn: Mutex::default() }
    }

    pub fn start(&self, warn: Option<Warn>) {
        if let (Err(why), Some(warn)) = (&self.config.address, &warn) {
            warn(&format!("the upstream server {} cannot be used: {why}", self.config.name));
        }
        *lock(&self.warn) = warn;
        let _ = self.link();
    }

    /// A forked child starts a server of its own.
    fn link(&self) -> Result<Arc<Link>, String> {
        if let Err(why) = &self.config.address {
            return Err(format!("cannot be used: {why}"));
        }
        let warn = lock(&self.warn).clone();
        let runtime = servers_runtime();
        let mut task = lock(&self.task);
        if let Some((link, ..)) = task.as_ref().filter(|it| it.2 == fork::generation()) {
            return Ok(link.clone());
        }
        let config = self.config.clone();
        let started = Instant::now();
        let state = watch::Sender::new(ConnectionState::Starting);
        let list_changed = Mutex::new(started);
        let wanted = Notify::new();
        let link = Arc::new(Link { config, state, wanted, started, list_changed, warn });
        let running =
            runtime.map_err(|why| format!("cannot start: {why}"))?.spawn(link.clone().keep());
        std::mem::forget(task.replace((link.clone(), running.abort_handle(), fork::generation())));
        Ok(link)
    }

    /// As it is now, and when it was first started.
    pub fn state(&self) -> (ConnectionState, Instant) {
        match self.link() {
            Ok(link) => (link.state.borrow().clone(), link.started),
            Err(why) => (ConnectionState::Failed { why, until: Instant::now() }, Instant::now()),
        }
    }

    /// Waits for a connection, with a list that is up to date and no older than `since`.
    pub async fn ready(&self, since: Option<Instant>) -> Result<Ready, String> {
        let link = self.link()?;
        let asked = Instant::now();
        let changed = *lock(&link.list_changed);
        let since = since.map_or(changed, |since| since.max(changed));
        let mut states = link.state.subscribe();
        loop {
            match &*states.borrow_and_update() {
                ConnectionState::Ready(ready) if ready.peer.is_transport_closed() => {}
                ConnectionState::Ready(it)
                    if it.listed >= since && it.listed + LIFE_OF_A_LIST > asked =>
                {
                    return Ok(it.clone());
                }
                ConnectionState::Failed { why, until } if *until > asked => return Err(why.clone()),
                ConnectionState::Starting => {}
                _ => link.wanted.notify_one(),
            }
            let _ = states.changed().await;
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        match lock(&self.task).take() {
            Some((_, task, generation)) if generation == fork::generation() => task.abort(),
            of_the_parent => std::mem::forget(of_the_parent),
        }
    }
}

impl Link {
    async fn keep(self: Arc<Self>) {
        loop {
            let mut child = None;
            let started = tokio::time::timeout(TIME_TO_START, self.open(&mut child)).await;
            let (mut why, pause) = match started {
                Ok(Ok((service, ready))) => {
                    self.serve(service, ready, child.as_mut()).await;
                    ("has ended".into(), Duration::ZERO)
                }
                Ok(Err(why)) => (format!("could not be started: {why}"), PAUSE_AFTER_FAILURE),
                Err(_) => (format!("did not start in {TIME_TO_START:?}"), PAUSE_AFTER_FAILURE),
            };
            let died = Instant::now();
            let mut stderr = String::new();
            if let Some(child) = child {
                let status;
                (status, stderr) = child.last_words().await;
                why.extend(status.map(|status| format!(" ({status})")));
            }
            let why = cut(&self.config.secrets.hide_all(&why), 500);
            let said = Some(self.config.secrets.hide_all(&stderr)).filter(|it| !it.is_empty());
            let said = said.map(|it| format!("; it last wrote {it:?}")).unwrap_or_default();
            self.warn(&format!("{why}{said}"));
            // A call that found the connection closed starts it again.
            let until = if pause.is_zero() { self.started } else { died + pause };
            self.state.send_replace(ConnectionState::Failed { why, until });
            self.wanted.notified().await;
            self.state.send_replace(ConnectionState::Starting);
        }
    }

    fn warn(&self, what: &str) {
        if let Some(warn) = self.warn.clone() {
            let warning = format!("the upstream server {} {what}", self.config.name);
            tokio::task::spawn_blocking(move || warn(&warning));
        }
    }

    async fn open(self: &Arc<Self>, child: &mut Option<Child>) -> Result<(Service, Ready), String> {
        // Some older servers end at a request that they do not know, so theirs comes first.
        let service = match self.connect(ClientLifecycleMode::Initialize, child).await? {
            Err(refusal @ ClientInitializeError::JsonRpcError(_)) => {
                let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
                let newer = ClientLifecycleMode::Discover { preferred_versions };
                self.connect(newer, child).await?.map_err(|_| refusal)
            }
            other => other,
        };
        let service = service.map_err(|error| match error {
            ClientInitializeError::ConnectionClosed(_) => "it closed the connection".into(),
            ClientInitializeError::TransportError { error, .. } => root_cause(&*error.error),
            other => root_cause(&other),
        })?;
        let peer = service.peer().clone();
        let listed = Instant::now();
        let tools = self.list(&peer).await.map_err(|why| format!("its list of tools {why}"))?;
        if tools.unreadable > 0 {
            self.warn(&format!("lists {} tools that cannot be read", tools.unreadable));
        }
        let said = peer.peer_info().and_then(|info| info.instructions.clone());
        let instructions = said.unwrap_or_default().trim().into();
        Ok((service, Ready { peer, tools, instructions, listed }))
    }

    async fn connect(
        self: &Arc<Self>,
        lifecycle: ClientLifecycleMode,
        child: &mut Option<Child>,
    ) -> Result<Result<Service, ClientInitializeError>, String> {
        let link = self.clone();
        let screen = Arc::new(Screen::new(move || {
            *lock(&link.list_changed) = Instant::now();
            link.wanted.notify_one();
        }));
        Ok(match self.config.address.as_ref()? {
            Address::Command(command) => {
                let (started, output, input) =
                    Child::start(command).map_err(|it| it.to_string())?;
                *child = Some(started);
                Client.serve_with_lifecycle(Stdio::new(output, input, screen), lifecycle).await
            }
            Address::Http { url, headers } => {
                let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                settings.custom_headers = headers.clone();
                settings.max_concurrent_requests = 512;
                let web = Web { client: http_client().map_err(|why| why.to_string())?, screen };
                let transport = StreamableHttpClientTransport::with_client(web, settings);
                Client.serve_with_lifecycle(transport, lifecycle).await
            }
        })
    }

    /// Until the server ends.
    async fn serve(&self, service: Service, mut ready: Ready, child: Option<&mut Child>) {
        let listing = async {
            loop {
                self.state.send_replace(ConnectionState::Ready(ready.clone()));
                tokio::time::sleep(PAUSE_BETWEEN_LISTS).await;
                self.wanted.notified().await;
                ready.listed = Instant::now();
                // The tools that are known may still work.
                ready.tools = self.list(&ready.peer).await.unwrap_or(ready.tools);
            }
        };
        let exit = async {
            let Some(child) = child else { return std::future::pending().await };
            child.ended().await;
            // Its last answer may still be in the pipe.
            tokio::time::sleep(Duration::from_millis(100)).await;
        };
        race(race(async { drop(service.waiting().await) }, exit), listing).await;
    }

    async fn list(&self, peer: &Peer<RoleClient>) -> Result<Arc<Tools>, String> {
        let mut tools = Tools::default();
        let mut cursor = None;
        for _ in 0..MOST_PAGES {
            let page = PaginatedRequestParams::default().with_cursor(cursor);
            // Not `list_tools`, which may answer from a cache.
            let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(page));
            let options = PeerRequestOptions::with_timeout(TIME_FOR_A_PAGE);
            let asking = async {
                peer.send_request_with_option(request, options).await?.await_response().await
            };
            let text = match asking.await.map_err(|why| format!("failed: {}", root_cause(&why)))? {
                ServerResult::ListToolsResult(page) => screen::text_in(page.meta),
                _ => return Err("is not one".into()),
            };
            let page: Page<'_> = serde_json::from_str(&text).map_err(|_| "is not one")?;
            for tool in page.tools {
                tools.add(tool.get(), |name| self.config.offered.has(name))?;
            }
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if cursor.is_none() {
                return Ok(tools.named(&self.config.secrets).into());
            }
        }
        Err(format!("has over {MOST_PAGES} pages"))
    }
}

type Service = RunningService<RoleClient, Client>;

/// It offers a server nothing: no roots, no model, and no questions to the user.
struct Client;

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.client_info = Implementation::new("wardian", env!("CARGO_PKG_VERSION"));
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }
}
