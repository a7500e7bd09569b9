//! Lines to and from a process.

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    process::ChildStdin,
};

/// How much of each end of an overlong line is kept.
const EDGE: usize = 200;

pub(super) enum Line {
    Whole(String),
    TooLong { start: String, end: String },
}

/// Reads a line of up to `limit` bytes. `None` when the input has ended.
pub(super) async fn read_line(
    reader: &mut BufReader<impl AsyncRead + Unpin>,
    limit: usize,
) -> Option<Line> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut read_more = async |line: &mut Vec<u8>| {
        let length = (&mut *reader).take(limit as u64).read_until(b'\n', line).await;
        length.is_ok_and(|length| length > 0)
    };
    let mut line = Vec::new();
    read_more(&mut line).await.then_some(())?;
    if line.ends_with(b"\n") || line.len() < limit {
        return Some(Line::Whole(text(&line)));
    }

    let start = text(line.get(..EDGE).unwrap_or(&line));
    loop {
        line.drain(..line.len().saturating_sub(EDGE));
        if line.ends_with(b"\n") || !read_more(&mut line).await {
            return Some(Line::TooLong { start, end: text(&line) });
        }
    }
}

pub(super) async fn write_line(stdin: &mut ChildStdin, message: &[u8]) -> std::io::Result<()> {
    let line: Vec<u8> = wire::on_one_line(message).chain([b'\n']).collect();
    stdin.write_all(&line).await
}
