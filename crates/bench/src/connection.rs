//! Just enough of an HTTP client. A full one would be slower than nginx, and leave it idle.

use anyhow::{Context, Result, anyhow, ensure};
use bytes::{Buf, BytesMut};
use httparse::Status;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use url::Url;

pub(crate) struct Connection {
    stream: TcpStream,
    unread: BytesMut,
}

pub(crate) struct Head {
    pub(crate) status: u16,
    pub(crate) session: Option<String>,
    /// `None` for a chunked body.
    length: Option<usize>,
}

impl Connection {
    pub(crate) async fn open(url: &Url) -> Result<Self> {
        let stream = TcpStream::connect(url.authority()).await.with_context(|| url.to_string())?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, unread: BytesMut::new() })
    }

    pub(crate) async fn round_trip(&mut self, request: &[u8]) -> Result<(Head, BytesMut)> {
        let head = self.send(request).await?;
        if let Some(length) = head.length {
            return Ok((head, self.take(length).await?));
        }
        let mut body = BytesMut::new();
        loop {
            match self.chunk().await? {
                last if last.is_empty() => return Ok((head, body)),
                chunk => body.unsplit(chunk),
            }
        }
    }

    /// Leaves the reply's body unread.
    pub(crate) async fn send(&mut self, request: &[u8]) -> Result<Head> {
        self.stream.write_all(request).await?;
        loop {
            self.fill().await?;
            let mut headers = [httparse::EMPTY_HEADER; 32];
            let mut reply = httparse::Response::new(&mut headers);
            let Status::Complete(size) = reply.parse(&self.unread)? else { continue };
            let header = |name: &str| {
                let found = reply.headers.iter().find(|h| h.name.eq_ignore_ascii_case(name));
                found.and_then(|header| str::from_utf8(header.value).ok())
            };
            let head = Head {
                status: reply.code.unwrap_or_default(),
                session: header("mcp-session-id").map(str::to_owned),
                length: header("content-length").map(str::parse).transpose()?,
            };
            self.unread.advance(size);
            return Ok(head);
        }
    }

    pub(crate) async fn chunk(&mut self) -> Result<BytesMut> {
        loop {
            let parsed = httparse::parse_chunk_size(&self.unread);
            if let Status::Complete((line, size)) = parsed.map_err(|error| anyhow!("{error}"))? {
                self.unread.advance(line);
                let chunk = self.take(size.try_into()?).await?;
                self.take("\r\n".len()).await?;
                return Ok(chunk);
            }
            self.fill().await?;
        }
    }

    async fn take(&mut self, length: usize) -> Result<BytesMut> {
        self.unread.reserve(length.saturating_sub(self.unread.len()));
        while self.unread.len() < length {
            self.fill().await?;
        }
        Ok(self.unread.split_to(length))
    }

    async fn fill(&mut self) -> Result<()> {
        self.unread.reserve(4096);
        ensure!(self.stream.read_buf(&mut self.unread).await? > 0, "the connection was closed");
        Ok(())
    }
}
