//! One entry of `scope.secrets`.

use super::origin::HostPattern;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a secret: an object with \"env\" and \"hosts\"")]
pub struct Secret {
    /// The name of a variable in planlock's environment.
    pub env: String,
    /// `host`, `host:port` or `*.domain`, each of them in `network`.
    pub hosts: Vec<String>,
}

impl Secret {
    /// Its name with each of its hosts.
    pub fn pairs(&self) -> impl Iterator<Item = (String, HostPattern)> {
        self.hosts.iter().filter_map(|host| Some((self.env.clone(), host.parse().ok()?)))
    }
}
