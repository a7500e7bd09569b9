//! Checking each line of a stream before a parser gets it.

use bytes::Bytes;
use futures::stream;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio_util::io::StreamReader;

/// Wraps `input` in a reader that passes each line through `change`.
pub fn map_lines(
    input: impl AsyncRead + Send + Unpin + 'static,
    change: fn(Bytes) -> Bytes,
) -> impl AsyncRead + Send + Unpin + 'static {
    let lines =
        stream::try_unfold(BufReader::new(input).split(b'\n'), move |mut lines| async move {
            let line = lines.next_segment().await?.map(|line| change(line.into()));
            Ok::<_, std::io::Error>(
                line.map(|line| (Bytes::from([&line, &b"\n"[..]].concat()), lines)),
            )
        });
    StreamReader::new(Box::pin(lines))
}
