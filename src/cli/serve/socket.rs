//! A client's socket, which does not wait for ever on a client that reads slowly.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep, timeout};

/// A client that has sent nothing for this long is not in the middle of a body.
const SILENCE: Duration = Duration::from_millis(500);

pub struct Socket {
    stream: TcpStream,
    patience: Duration,
    /// From the first write that has to wait, until all is written.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    pub fn new(stream: TcpStream, patience: Duration) -> Self {
        // Without it, answers are only later.
        let _ = stream.set_nodelay(true);
        Self {
            stream,
            patience,
            deadline: None,
        }
    }

    /// Discards the rest of a refused request. To close with that unread would reset the connection,
    /// and a client that sends all before it reads would never see its status.
    pub async fn close(self) {
        let discarding = async {
            let mut unwanted = vec![0; 16 << 10];
            while let Ok(Ok(())) = timeout(SILENCE, self.stream.readable()).await {
                match self.stream.try_read(&mut unwanted) {
                    Ok(1..) => tokio::task::yield_now().await,
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    _ => break,
                }
            }
        };
        let _ = timeout(self.patience, discarding).await;
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, parts);
        if written.is_ready() {
            return written;
        }
        let patience = self.patience;
        let deadline = (self.deadline).get_or_insert_with(|| Box::pin(sleep(patience)));
        (deadline.as_mut().poll(context)).map(|()| Err(ErrorKind::TimedOut.into()))
    }

    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    /// So hyper keeps an answer until it is written, and makes no copy that the limits would miss.
    fn is_write_vectored(&self) -> bool {
        true
    }

    /// hyper flushes once it has nothing left to write.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.deadline = None;
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
