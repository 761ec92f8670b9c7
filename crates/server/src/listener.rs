//! Accepts connections, and drops those of clients that are too slow.
//!
//! - Assumes: the router bounds what a request may hold.
//! - Does not trust: a client's pace.

use std::future::Future;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Sleep, sleep};

use crate::connections::Connections;
use crate::metrics::Log;
use crate::state::Settings;

/// Of a connection's buffers in each direction, and so of a request's headers.
const BUFFER_BYTES: usize = 64 << 10;

/// Serves until `stop`, and returns the connections that are still open.
pub async fn accept_until(
    listener: TcpListener,
    router: Router,
    settings: &Settings,
    log: Log,
    stop: impl Future<Output = ()>,
) -> GracefulShutdown {
    let most_connections = settings.max_connections;
    let timeout = settings.client_timeout;
    // Half of the descriptors stay free for workspaces and the audit log.
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    let most = descriptors.map_or(most_connections, |limit| most_connections.min(limit / 2));
    let connections = Connections::new(most as usize);
    let open = GracefulShutdown::new();
    let mut stop = pin!(stop);
    loop {
        let next = async { (listener.accept().await, Arc::new(connections.admit().await)) };
        let (accepted, place) = tokio::select! {
            next = next => next,
            () = &mut stop => return open,
        };
        let stream =
            match accepted.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
                Ok(stream) => WriteTimeout { stream, timeout, stalled: None },
                Err(error) => {
                    log(&format!("cannot accept a connection: {error}"));
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(timeout).max_buf_size(BUFFER_BYTES);
        let routes = TowerToHyperService::new(router.clone());
        let own = place.clone();
        let service = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(own.clone());
            routes.call(request)
        });
        let connection = open.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = place.displaced() => {}
            }
        });
    }
}

/// Fails a write that the client leaves unread for too long.
struct WriteTimeout {
    stream: TcpStream,
    timeout: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for WriteTimeout {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for WriteTimeout {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        let timeout = self.timeout;
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        let stalled = self.stalled.get_or_insert_with(|| Box::pin(sleep(timeout)));
        stalled.as_mut().poll(context).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
