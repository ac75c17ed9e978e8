//! The one secret that admits a caller.

use std::{
    fs,
    io::{self, ErrorKind},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    os::unix::fs::PermissionsExt,
};

use pagu_config::{Config, Secret, write_atomically};
use pagu_protocol::text::{self, hex};

/// `PAGU_TOKEN`, or else the home's `token` file, which is made on first use and kept readable by its owner alone.
pub fn token(config: &Config) -> io::Result<Secret> {
    if let Some(token) = config.variable("PAGU_TOKEN") {
        return checked(token.expose(), "PAGU_TOKEN");
    }
    let path = config.home.path().join("token");
    let stored = || {
        let mut token = match pagu_config::read_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            bytes => text::decode(&bytes?).trim().to_owned(),
        };
        if token.is_empty() {
            let mut bytes = [0; 24];
            getrandom::fill(&mut bytes).map_err(io::Error::other)?;
            token = hex(&bytes);
            write_atomically(&path, format!("{token}\n").as_bytes())?;
        }
        if fs::metadata(&path)?.permissions().mode() & 0o077 != 0 {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        }
        Ok(token)
    };
    let token = stored().map_err(|error: io::Error| {
        io::Error::new(error.kind(), format!("cannot use {}: {error}. Mend it, or set PAGU_TOKEN", path.display()))
    })?;
    checked(&token, &path.display().to_string())
}

fn checked(token: &str, origin: &str) -> io::Result<Secret> {
    if token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(Secret::new(token));
    }
    let why = format!("the token in {origin} cannot go in a header. Use only ASCII letters, digits and punctuation");
    Err(io::Error::new(ErrorKind::InvalidData, why))
}

/// The link that signs a browser on this machine in to a server that listens on `address`.
pub fn link(mut address: SocketAddr, token: &Secret) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    let token: String = url::form_urlencoded::byte_serialize(token.expose().as_bytes()).collect();
    format!("http://{address}/?token={token}")
}
