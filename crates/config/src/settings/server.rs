use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerSettings {
    /// The address to listen on.
    pub host: String,
    /// The port to listen on. With 0 the system picks a free one.
    pub port: u16,
    /// Other names under which the server is reached, as `name[:port]`: a reverse proxy's, say.
    pub server_names: Vec<String>,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self { host: "127.0.0.1".into(), port: 7248, server_names: Vec::new() }
    }
}
