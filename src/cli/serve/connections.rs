//! Accepts connections until it is told to stop, and then lets them finish.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::sleep;

use super::limits::{HEADER_BYTES, Limits};
use super::refusal::Refusal;
use super::routes::{Routes, refuse};
use super::socket::Socket;
use crate::cli::output::note;

/// So many connections past the limit are told so at a time. Further ones wait in the system's backlog.
const SURPLUS: usize = 64;
/// Between looks at the signals, and between tries to accept when the process is out of files.
const PAUSE: Duration = Duration::from_millis(50);

pub fn serve(
    listener: std::net::TcpListener,
    routes: Routes,
    limits: Limits,
    stop: &AtomicBool,
) -> io::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build()?.block_on(async {
        listener.set_nonblocking(true)?;
        let stopping = watch::Sender::new(());
        let accepting = accept(TcpListener::from_std(listener)?, routes, limits, &stopping);
        let signal = async {
            while !stop.load(Relaxed) {
                sleep(PAUSE).await;
            }
        };
        unless(signal, accepting).await;
        note!("Stopping, once the accepted requests are answered");
        stopping.send_replace(());
        // Each connection has a receiver.
        stopping.closed().await;
        Ok(())
    })
}

async fn accept(
    listener: TcpListener,
    routes: Routes,
    limits: Limits,
    stopping: &watch::Sender<()>,
) {
    let routes = Arc::new(routes);
    let [seats, sockets] = [0, SURPLUS].map(|it| Arc::new(Semaphore::new(limits.connections + it)));
    while let Ok(socket) = sockets.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(PAUSE).await;
            continue;
        };
        let connection = Connection {
            routes: routes.clone(),
            timeout: limits.timeout,
            seat: seats.clone().try_acquire_owned().ok(),
            _socket: socket,
            stopping: stopping.subscribe(),
        };
        tokio::spawn(connection.converse(stream));
    }
}

struct Connection {
    routes: Arc<Routes>,
    timeout: Duration,
    /// Unless it is past the limit.
    seat: Option<OwnedSemaphorePermit>,
    _socket: OwnedSemaphorePermit,
    stopping: watch::Receiver<()>,
}

impl Connection {
    /// If the client goes, hyper drops its request's future, and with that its work.
    async fn converse(mut self, stream: TcpStream) {
        let (routes, is_seated) = (&*self.routes, self.seat.is_some());
        let service = service_fn(|request| async move {
            Ok::<_, Infallible>(match is_seated {
                true => routes.respond(request).await,
                false => refuse(Refusal::overloaded("there are too many connections")),
            })
        });
        let mut socket = Socket::new(stream, self.timeout);
        {
            let http = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.timeout)
                .max_buf_size(HEADER_BYTES)
                .max_header_size(HEADER_BYTES)
                .keep_alive(is_seated)
                .serve_connection(TokioIo::new(&mut socket), service);
            let mut http = pin!(http);
            // An error here is the client's, and ends only its connection.
            if unless(self.stopping.changed(), &mut http).await.is_none() {
                http.as_mut().graceful_shutdown();
                let _ = http.await;
            }
        }
        self.seat = None;
        socket.close().await;
    }
}

/// The outcome of `work`, unless `event` comes first.
async fn unless<T>(event: impl Future, work: impl Future<Output = T>) -> Option<T> {
    let (mut event, mut work) = (pin!(event), pin!(work));
    poll_fn(|context| match work.as_mut().poll(context) {
        Poll::Ready(outcome) => Poll::Ready(Some(outcome)),
        Poll::Pending => event.as_mut().poll(context).map(|_| None),
    })
    .await
}
