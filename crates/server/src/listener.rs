//! Accepting connections without running out of file descriptors, which the crabs need too.

use std::{
    collections::BTreeMap,
    io,
    net::SocketAddr,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    Router,
    extract::{ConnectInfo, Request, connect_info::Connected},
    serve::{IncomingStream, Listener},
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore, oneshot},
    task::JoinSet,
    time::{Instant, sleep_until},
};

/// The most that macOS grants. Connections get half.
const WANTED_FILES: u64 = 10_240;
/// Connections that have not shown the token yet. One more closes the oldest.
const MOST_STRANGERS: usize = 2_048;
/// Even in a flood, a connection has this long to show it.
const GRACE: Duration = Duration::from_millis(500);

/// Serves routes that are behind the guard, until the future is dropped.
pub async fn listen(listener: TcpListener, routes: Router) -> io::Result<()> {
    let most = (raise_file_limit() / 2) as usize;
    let (room, most_strangers) = (Semaphore::new(most).into(), MOST_STRANGERS.min(most / 2));
    let bounded = Bounded { listener, room, most_strangers, strangers: Strangers::default(), accepted: 0 };
    let serving = axum::serve(bounded, routes.into_make_service_with_connect_info::<Caller>());
    // On a worker, a connection is served by the thread that accepted it. From the main thread each would wake two.
    JoinSet::from_iter([serving.into_future()]).join_next().await.unwrap_or(Ok(Ok(())))?
}

/// The request has shown the token, so its connection is never closed to make room.
pub(crate) fn trust(request: &Request) {
    if let Some(ConnectInfo(Caller { number, strangers })) = request.extensions().get()
        && let Some(stranger) = strangers.lock().remove(number)
    {
        let _ = stranger.stay.send(());
    }
}

fn raise_file_limit() -> u64 {
    let limit = getrlimit(Resource::Nofile);
    let (current, wanted) = (limit.current.unwrap_or(u64::MAX), WANTED_FILES.min(limit.maximum.unwrap_or(u64::MAX)));
    let has_enough =
        current >= wanted || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit }).is_ok();
    if has_enough { wanted } else { current }
}

/// By the order of their coming.
#[derive(Clone, Default)]
struct Strangers(Arc<Mutex<BTreeMap<u64, Stranger>>>);

struct Stranger {
    came: Instant,
    /// Dropping it unused closes the connection.
    stay: oneshot::Sender<()>,
}

impl Strangers {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<u64, Stranger>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Closes the oldest if there are too many, or says when to ask again.
    fn keep_below(&self, most: usize) -> Option<Instant> {
        let mut all = self.lock();
        let is_crowded = all.len() >= most;
        let oldest = all.first_entry().filter(|_| is_crowded)?;
        if oldest.get().came.elapsed() < GRACE {
            return Some(Instant::now() + GRACE / 50);
        }
        oldest.remove();
        None
    }
}

struct Bounded {
    listener: TcpListener,
    room: Arc<Semaphore>,
    most_strangers: usize,
    strangers: Strangers,
    accepted: u64,
}

impl Listener for Bounded {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        let (stream, address) = Listener::accept(&mut self.listener).await;
        // A fragment of a thought is small, and must not wait for the next.
        let _ = stream.set_nodelay(true);
        while let Some(later) = self.strangers.keep_below(self.most_strangers) {
            sleep_until(later).await;
        }
        let place = self.room.clone().acquire_owned().await.ok();
        let (stay, verdict) = oneshot::channel();
        self.accepted += 1;
        self.strangers.lock().insert(self.accepted, Stranger { came: Instant::now(), stay });
        let caller = Caller { number: self.accepted, strangers: self.strangers.clone() };
        (Connection { stream, caller, standing: Standing::Stranger(verdict), _place: place }, address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

#[derive(Clone)]
struct Caller {
    number: u64,
    strangers: Strangers,
}

impl Connected<IncomingStream<'_, Bounded>> for Caller {
    fn connect_info(incoming: IncomingStream<'_, Bounded>) -> Self {
        incoming.io().caller.clone()
    }
}

enum Standing {
    Stranger(oneshot::Receiver<()>),
    Trusted,
    Dismissed,
}

struct Connection {
    stream: TcpStream,
    caller: Caller,
    standing: Standing,
    _place: Option<OwnedSemaphorePermit>,
}

impl Connection {
    /// The task is woken if the connection is dismissed later.
    fn stream(&mut self, context: &mut Context) -> io::Result<Pin<&mut TcpStream>> {
        if let Standing::Stranger(verdict) = &mut self.standing
            && let Poll::Ready(verdict) = Pin::new(verdict).poll(context)
        {
            self.standing = if verdict.is_ok() { Standing::Trusted } else { Standing::Dismissed };
        }
        match self.standing {
            Standing::Dismissed => Err(io::ErrorKind::ConnectionAborted.into()),
            _ => Ok(Pin::new(&mut self.stream)),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.caller.strangers.lock().remove(&self.caller.number);
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.stream(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.stream(context)?.poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
