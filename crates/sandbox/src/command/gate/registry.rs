//! A registry, which commands can only read. pagu ends the command's TLS itself, and makes each request anew.

use std::{io, sync::Arc};

use reqwest::{Method, header::HeaderName};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::{
    Passage,
    proxy::{Request, TLS_HANDSHAKE, refuse},
};
use crate::{describe, network::Place};

/// git asks for a registry's index by `POST`.
const GIT_FETCH: &str = "/git-upload-pack";
const MOST_GIT_BYTES: u64 = 1 << 20;
/// Any other could carry data, or make a server take the request for another method.
#[rustfmt::skip]
const PASSED: &[&str] = &[
    "accept", "accept-encoding", "authorization", "cache-control", "content-encoding", "content-type", "git-protocol",
    "if-modified-since", "if-none-match", "if-range", "range", "user-agent",
];
const OF_ONE_CONNECTION: [&str; 3] = ["connection", "keep-alive", "transfer-encoding"];

/// Answers a connection that the command takes for one to the registry, with TLS or without.
pub(super) async fn answer(
    client: impl AsyncRead + AsyncWrite + Unpin,
    place: &Place,
    passage: &Passage,
) -> io::Result<()> {
    let mut client = BufReader::new(client);
    if client.fill_buf().await?.first() != Some(&TLS_HANDSHAKE) {
        return each_request(client, "http", place, passage).await;
    }
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(passage.gate.authority.server_for(place)?));
    each_request(BufReader::new(acceptor.accept(client).await?), "https", place, passage).await
}

async fn each_request(
    mut client: BufReader<impl AsyncRead + AsyncWrite + Unpin>,
    scheme: &str,
    place: &Place,
    passage: &Passage,
) -> io::Result<()> {
    while !client.fill_buf().await?.is_empty() {
        match Request::read(&mut client).await {
            Ok(request) if request.target.starts_with('/') => {
                let url = format!("{scheme}://{place}{}", request.target);
                if !relay(&mut client, &request, &url, place, passage).await? {
                    break;
                }
            }
            other => return refuse(&mut client, other.err().unwrap_or(io::ErrorKind::InvalidInput.into())).await,
        }
    }
    client.shutdown().await
}

/// Gives whether the connection can take another request.
pub(super) async fn relay(
    client: &mut BufReader<impl AsyncRead + AsyncWrite + Unpin>,
    request: &Request,
    url: &str,
    place: &Place,
    passage: &Passage,
) -> io::Result<bool> {
    let is_git = request.method == "POST" && url.ends_with(GIT_FETCH) && !url.contains(['?', '#']);
    let method = match request.method.as_str() {
        "GET" if request.body_bytes == 0 => Method::GET,
        "HEAD" if request.body_bytes == 0 => Method::HEAD,
        _ if is_git && request.body_bytes <= MOST_GIT_BYTES => Method::POST,
        _ => {
            let why = format!("Commands can only read the registry {place}, so nothing was sent to it.");
            // npm asks for an audit after each install, and does without.
            let error =
                if url.contains("/-/npm/v1/security/") { crate::workspace::refusal(why) } else { passage.refuse(why) };
            // A program that is still sending would see a broken connection, and not the reason.
            tokio::io::copy(&mut client.take(request.body_bytes), &mut tokio::io::sink()).await?;
            return refuse(client, error).await.map(|()| false);
        }
    };
    let mut body = Vec::new();
    client.take(request.body_bytes).read_to_end(&mut body).await?;
    let asked = async {
        let mut asked = passage.gate.client().await?.request(method.clone(), url);
        for (name, value) in request.headers.iter().filter(|(name, _)| PASSED.contains(&name.as_str())) {
            asked = asked.header(name, &value[..]);
        }
        if is_git { asked.body(body) } else { asked }.send().await.map_err(describe)
    };
    let mut response = match asked.await {
        Ok(response) => response,
        Err(error) => return refuse(client, error).await.map(|()| false),
    };

    let status = response.status();
    let has_body = method != Method::HEAD && ![204, 304].contains(&status.as_u16());
    let is_chunked = has_body && !response.headers().contains_key("content-length");
    let mut head = format!("HTTP/1.1 {status}\r\n").into_bytes();
    let is_kept = |(name, _): &(&HeaderName, _)| !OF_ONE_CONNECTION.contains(&name.as_str());
    for (name, value) in response.headers().iter().filter(is_kept) {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(if is_chunked { &b"transfer-encoding: chunked\r\n\r\n"[..] } else { b"\r\n" });
    client.write_all(&head).await?;
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        match is_chunked && !chunk.is_empty() {
            true => client.write_all(&[format!("{:x}\r\n", chunk.len()).as_bytes(), &chunk, b"\r\n"].concat()).await?,
            false => client.write_all(&chunk).await?,
        }
    }
    client.write_all(if is_chunked { b"0\r\n\r\n" } else { b"" }).await?;
    client.flush().await?;
    Ok(request.keeps_alive())
}
