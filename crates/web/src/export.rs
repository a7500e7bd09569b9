//! CSV that stays text in a spreadsheet.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};

/// Builds a response that the browser saves as `name`. `body` should start with a byte order mark,
/// or Excel will not read it as UTF-8.
pub fn csv_download(name: &'static str, body: Body) -> Response {
    let disposition = format!(r#"attachment; filename="{name}""#);
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, &disposition),
    ];
    (headers, body).into_response()
}

/// Encodes one record. A cell that a spreadsheet would run as a formula gets an apostrophe in
/// front.
pub fn csv_line<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> Vec<u8> {
    // Always quoted, because some locales split at `;` and would find a formula after it.
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    // Writing to memory cannot fail.
    let _ = writer.write_record(cells.into_iter().map(|cell| escape_formula(cell.as_ref())));
    writer.into_inner().unwrap_or_default()
}

fn escape_formula(cell: &str) -> String {
    let start = cell.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    let is_formula = cell.starts_with(['\t', '\r'])
        || start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{cell}") } else { cell.to_owned() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn formulas_quotes_and_line_breaks_stay_text() {
        let line = super::csv_line(["=1+1", " @x", "\tx", "a;=b", "say \"hi\"\nagain", "é"]);
        let expected = "\"'=1+1\",\"' @x\",\"'\tx\",\"a;=b\",\"say \"\"hi\"\"\nagain\",\"é\"\r\n";
        assert_eq!(String::from_utf8(line).unwrap(), expected);
    }
}
