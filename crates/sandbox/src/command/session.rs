//! The helper process that holds one workspace's walls, and forks a supervisor for each command. Its commands share
//! its namespaces, so one can use a server that another left running. When pagu hangs up, it kills them all.
//!
//! pagu says in one byte whether to make namespaces, later sends the [`Walls`] as a line of JSON, and gets the
//! listeners for their ports back.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::TcpListener,
    os::{fd::AsFd, unix::net::UnixStream},
};

use super::{launcher, supervisor};
use crate::{
    guard::read_flag,
    helper,
    kernel::{self, Walls},
};

/// pagu's end.
pub(super) struct Session(pub UnixStream);

impl Session {
    /// Blocks. Without walls, nothing is confined.
    pub fn start(walls: Option<&Walls>) -> io::Result<(Self, Vec<TcpListener>)> {
        let mut socket = launcher::take(walls.is_some_and(|walls| walls.namespaces))?;
        socket.write_all((serde_json::to_string(&walls)? + "\n").as_bytes())?;
        let listeners = helper::receive(&socket)?.into_iter().map(Into::into).collect();
        Ok((Self(socket), listeners))
    }
}

pub(super) fn serve(mut socket: UnixStream) {
    let walls = match prepare(&socket) {
        Ok(walls) => walls,
        Err(error) => return drop(socket.write_all(error.to_string().as_bytes())),
    };
    let session = rustix::process::getpid();
    match launcher::fork_for_each(&socket) {
        Some(descriptors) => supervisor::serve(socket, descriptors, walls, session),
        None => supervisor::kill_descendants(),
    }
}

fn prepare(socket: &UnixStream) -> io::Result<Option<Walls>> {
    let (mut orders, mut line) = (BufReader::new(socket), String::new());
    let begun = kernel::begin(read_flag(&mut orders)?);
    orders.read_line(&mut line)?;
    let walls: Option<Walls> = serde_json::from_str(&line)?;
    let listeners = begun.and_then(|()| kernel::prepare(walls.as_ref()))?;
    helper::send(socket, &listeners.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
    Ok(walls)
}
