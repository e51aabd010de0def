//! Has `policy` judge a request before any of it is sent.

use super::bodies::Outgoing;
use super::link::Link;
use crate::http::parse::host_of_authority;
use hyper::header::HOST;
use hyper::http::request::Parts;
use policy::http::credentials::Held;
use policy::http::path::NormalPath;
use policy::http::push::Commands;
use policy::http::{Request, Unreadable};
use policy::network::{HttpRules, Passage};

pub struct Judged {
    /// To be sent in place of the step's.
    pub path: Option<NormalPath>,
    pub is_websocket: bool,
}

/// An error has the words for the step.
pub async fn judge(link: &Link, rules: &HttpRules, head: &Parts, body: &mut Outgoing) -> Result<Judged, String> {
    let (Passage { path, pushes_to }, is_websocket) = judge_head(link, rules, head)?;
    if let Some(repository) = pushes_to {
        match body.read_commands().await.map_err(|error| error.to_string())? {
            // A person who allows one reference has not allowed the next.
            Commands::Whole(commands) => {
                for one in commands.chunks(1).chain(commands.is_empty().then_some(&[][..])) {
                    link.enforce(link.rules().judge_push(&link.origin, &repository, one))?;
                }
            }
            _ => link.refuse(Unreadable::Push)?,
        }
    }
    Ok(Judged { path: path.filter(|_| !link.inspection.is_learning()), is_websocket })
}

fn judge_head(link: &Link, rules: &HttpRules, head: &Parts) -> Result<(Passage, bool), String> {
    let headers: Vec<(&str, &[u8])> = head.headers.iter().map(|(name, it)| (name.as_str(), it.as_bytes())).collect();
    let (path, query) = (head.uri.path(), head.uri.query().unwrap_or_default());
    let request = Request { method: head.method.as_str(), path, query, headers: &headers };
    let in_target = head.uri.authority().filter(|_| head.method != "CONNECT").map(|it| it.as_str().as_bytes());
    for authority in in_target.into_iter().chain(head.headers.get_all(HOST).iter().map(|value| value.as_bytes())) {
        link.judge_host(&host_of_authority(authority))?;
    }
    let (origin, inspection) = (&link.origin, &link.inspection);
    let placeholders: Vec<&str> =
        rules.secrets_for(origin).filter_map(|it| inspection.keyring.placeholder(it)).collect();
    let held = Held { placeholders: &placeholders, has_cookie: &|pair| inspection.cookies.has(pair) };
    let passage: Passage =
        rules.read(origin, &request, held).or_else(|verdict| link.enforce(*verdict).map(|()| Passage::default()))?;
    rules.judge_request(origin, &request, &passage).into_iter().try_for_each(|verdict| link.enforce(verdict))?;
    Ok((passage, request.is_websocket()))
}
