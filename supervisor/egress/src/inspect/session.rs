//! Serves one inspected connection with hyper. Each end's closing is passed to the other.

use super::exchange::{Exchanges, Switch};
use super::framing::Framed;
use super::link::Link;
use super::streams::Stream;
use super::upstream::Upstream;
use super::websocket::{self, Frames};
use crate::http::parse::{MAX_HEAD, MAX_HEADERS};
use crate::tasks::Tasks;
use hyper::service::service_fn;
use hyper::{client, server};
use hyper_util::rt::TokioIo;
use policy::http::Unreadable;
use std::pin::pin;
use std::sync::Arc;

/// These bound what a connection holds when one end is slower than the other.
const STREAM_WINDOW: u32 = 2 << 20;
const CONNECTION_WINDOW: u32 = 8 << 20;
const FRAME: u32 = 256 << 10;

pub async fn http1(link: Arc<Link>, near: Stream, far: Stream) -> hyper::Result<()> {
    let (sender, host) = client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .max_headers(4 * MAX_HEADERS)
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .handshake(TokioIo::new(far))
        .await?;
    let exchanges = Arc::new(Exchanges::new(link.clone(), Upstream::Http1(sender.into())));
    let (from, to) = tokio::io::split(near);
    let near = TokioIo::new(tokio::io::join(Framed::new(from, link.clone()), to));
    let mut step = pin!(
        server::conn::http1::Builder::new()
            .preserve_header_case(true)
            .max_headers(MAX_HEADERS)
            .auto_date_header(false)
            .header_read_timeout(None)
            .half_close(true)
            .keep_alive(link.proxy_account.is_none())
            .serve_connection(near, service_fn(|request| exchanges.clone().serve(request)))
            .with_upgrades()
    );
    let served: hyper::Result<()> = tokio::select! {
        biased;
        served = &mut step => served,
        _ = host.with_upgrades() => {
            // This would put `Connection: close` on the answer to an upgrade.
            if exchanges.switch().is_none() {
                step.as_mut().graceful_shutdown();
            }
            step.await
        }
    };
    if served.as_ref().is_err_and(hyper::Error::is_parse) {
        let _ = link.refuse(Unreadable::Framing);
    }
    let switch: Option<Switch> = exchanges.switch().take();
    let Some(Switch { near, far: Some(far), swaps }) = switch else { return served };
    let [(from_step, to_step), (from_host, to_host)] =
        [near.await?, far.await?].map(|end| tokio::io::split(TokioIo::new(end)));
    let up = async { websocket::copy(from_step, to_host, None).await.inspect(|()| link.upload.pause()) };
    let _ = tokio::try_join!(up, websocket::copy(from_host, to_step, swaps.map(Frames::new)));
    Ok(())
}

pub async fn http2(link: Arc<Link>, near: Stream, far: Stream) -> hyper::Result<()> {
    let spawner = Spawner(link.shared.tasks.clone());
    let (sender, host) = client::conn::http2::Builder::new(spawner.clone())
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME)
        .max_header_list_size(MAX_HEAD as u32)
        .handshake(TokioIo::new(far))
        .await?;
    let exchanges = Arc::new(Exchanges::new(link, Upstream::Http2(sender)));
    let mut step = pin!(
        server::conn::http2::Builder::new(spawner)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME)
            .max_header_list_size(MAX_HEAD as u32)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(near), service_fn(|request| exchanges.clone().serve(request)))
    );
    tokio::select! {
        served = &mut step => served,
        _ = host => {
            step.as_mut().graceful_shutdown();
            step.await
        }
    }
}

#[derive(Clone)]
struct Spawner(Arc<Tasks>);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        self.0.spawn(&tokio::runtime::Handle::current(), task);
    }
}
