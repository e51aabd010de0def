//! Sends requests on the one connection to the host that stands behind a step's.

use super::bodies::Outgoing;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::{Request, Response};
use tokio::sync::Mutex;

pub enum Upstream {
    Http1(Mutex<http1::SendRequest<Outgoing>>),
    Http2(http2::SendRequest<Outgoing>),
}

impl Upstream {
    pub async fn send(&self, request: Request<Outgoing>) -> hyper::Result<Response<Incoming>> {
        match self {
            Self::Http1(sender) => {
                let mut sender = sender.lock().await;
                sender.ready().await?;
                sender.send_request(request).await
            }
            Self::Http2(sender) => sender.clone().send_request(request).await,
        }
    }
}
