//! Finding the secrets in a server's values.
//!
//! A value that is wrongly taken for a secret still reaches the server unchanged, by way of `.env`.
//! So these rules lean toward finding too much.

use std::ops::Range;

use regex::regex;

use super::template::{PLACEHOLDER, Part, Template};

/// A secret's place in a template's outline, and a word that says what it is.
struct Found {
    range: Range<usize>,
    label: String,
}

/// Marks the secrets in the value of an environment variable or a header.
pub(super) fn mark_in_value(value: &mut Template, name: &str) {
    let text = value.outline();
    let found = if is_secret_value(name, &text) { vec![rest(&text, 0, name)] } else { find(&text) };
    mark(value, found);
}

/// Marks the secrets in a URL, or in the argument that comes after `previous`.
pub(super) fn mark_in_argument(argument: &mut Template, previous: &str) {
    let text = argument.outline();
    let found = if is_secret_flag_value(previous, &text) {
        vec![rest(&text, 0, previous)]
    } else if let Some(found) = password_after_user(&text, previous) {
        vec![found]
    } else {
        leading_pair(&text, previous).map_or_else(|| find(&text), |found| vec![found])
    };
    mark(argument, found);
}

fn is_secret_value(name: &str, value: &str) -> bool {
    if is_secret_name(name) {
        let is_count = regex!(r"(?i)tokens$").is_match(name) && value.parse::<u32>().is_ok();
        let is_location = regex!(r"(?i)(file|path|dir)$").is_match(name) && is_path(value);
        !(is_count || is_location || regex!(r"(?i)^(true|false|0|1)$").is_match(value))
    } else {
        // The secrets inside a URL are found one by one.
        let is_url = regex!(r"^[^{\s]*://\S*$").is_match(value);
        !(is_plain(value) || is_path(value) || is_url)
    }
}

fn is_secret_flag_value(flag: &str, value: &str) -> bool {
    // These often stand for a password, a key and a token, but also for a port or a package.
    if matches!(flag, "-p" | "-k" | "-t") {
        return !value.contains('/') && !is_plain(value);
    }
    regex!(r"^--?[\w-]+$").is_match(flag)
        && !flag.starts_with("--no-")
        && !value.starts_with("--")
        && is_secret_name(flag)
        && is_secret_value(flag, value)
}

/// Finds the password in the `user:password` that follows `-u`.
fn password_after_user(text: &str, previous: &str) -> Option<Found> {
    let (user, password) = text.split_once(':').filter(|_| matches!(previous, "-u" | "--user"))?;
    let is_secret = !password.starts_with("//") && !is_plain(password);
    is_secret.then(|| rest(text, user.len() + 1, "password"))
}

/// Finds a secret that fills the rest of an argument: `--token=…`, `TOKEN=…` or `Api-Key: …`.
fn leading_pair(text: &str, previous: &str) -> Option<Found> {
    let is_script = matches!(previous, "-c" | "-lc" | "/c") && text.contains(' ');
    if is_script {
        return None;
    }
    let pair =
        regex!(r"(?s)^((?:--(?:env|header)=)?([\w.-]+)([=:])\s*)([^=].*)$").captures(text)?;
    let (_, [start, name, separator, value]) = pair.extract();
    let is_variable = separator == "=" && !name.starts_with('-');
    let is_header = separator == ":" && matches!(previous, "-H" | "--header" | "--headers");
    let is_secret =
        (is_variable || is_header || is_secret_name(name)) && is_secret_value(name, value);
    is_secret.then(|| rest(text, start.len(), name))
}

/// Returns all of `text` from `start` on, other than the name of an authentication scheme.
fn rest(text: &str, start: usize, label: &str) -> Found {
    let scheme = text.get(start..).and_then(|rest| regex!(r"(?i)^(bearer|basic) +").find(rest));
    let start = start + scheme.map_or(0, |scheme| scheme.len());
    Found { range: start..text.len(), label: label.to_owned() }
}

/// Finds the secrets inside longer text, such as a URL, JSON or a shell command.
fn find(text: &str) -> Vec<Found> {
    let mut found = named_values(text);
    let mut search = |pattern: &regex::Regex, label: &str, is_secret: fn(&str) -> bool| {
        let values = pattern.captures_iter(text).filter_map(|captures| captures.get(1));
        let secrets = values.filter(|value| is_secret(value.as_str()));
        found.extend(secrets.map(|value| Found { range: value.range(), label: label.to_owned() }));
    };
    // A URL's password, its user, a bearer token, and a URL's query parameters.
    search(regex!(r"://[^\s/:]*:(\S+)@"), "password", |_| true);
    search(regex!(r"://([^\s/:@]+)[^\s/]*@"), "user", |user| !is_plain(user));
    search(regex!(r#"(?i)\bbearer +([^\s"']+)"#), "token", |_| true);
    search(regex!(r#"[?&][^\s=&]+=([^\s&#"']+)"#), "parameter", |value| !is_plain(value));
    // A password in MySQL's and Oracle's addresses, after `-u`, and after `-p`.
    let address = regex!(r"(?:^|[\s=])[\w.-]+[:/]([^\s/]\S*)@(?:tcp\(|//|[\w.-]+:\d+(?:/|\s|$))");
    search(address, "password", |_| true);
    search(regex!(r#"(?:^|\s)(?:-u|--user)[= ][^\s:]+:([^\s/"'][^\s"']*)"#), "password", |word| {
        !is_plain(word)
    });
    search(regex!(r#"(?:^|\s)-p ?([^\s"']+)"#), "password", |word| {
        is_secret_flag_value("-p", word)
    });
    // A slash divides a URL into segments. Elsewhere it may be part of a Base64 key.
    let is_url = regex!(r"^[a-z+]+://\S+$").is_match(text);
    if is_url {
        search(regex!(r"[/?&#]([\w=+%~:.-]+)"), "secret", is_random);
    } else {
        search(regex!(r#"(?:^|[\s"'=,])([\w+/.:-]+=*)"#), "secret", is_random);
        search(regex!(r"=([\w+/.:-]+=*)"), "secret", is_random);
    }
    found
}

/// Finds the values that follow a secret's name: `token=…`, `"token": "…"` or `--token …`.
fn named_values(text: &str) -> Vec<Found> {
    let names = regex!(
        r#"(?x) (?: ^ | [\s"'?&\#;,{] )
            (?: (--[\w-]+) \ +                      # a flag
              | ([\w.-]+) \\? ["']? \s* [=:] \s*    # a key, which may be quoted
            )"#
    );
    let values = regex!(
        r#"(?ix) ^
            (?: " ((?: [^"\\] | \\. )*) "
              | \\" (.*?) \\"
              | ' ([^']*) '
              | (?: (?:bearer|basic|token|apikey) \ + )? ([^\s&;=] [^\s&;]*)
            )"#
    );
    let up_to_semicolon = regex!(r#"^([^;"'\s][^;]*)"#);
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(captures) = names.captures_at(text, from) {
        let Some(name) = captures.iter().skip(1).flatten().next() else { break };
        // The space after one name may also be the space before the next.
        from = name.end();
        let start = captures.get_match().end();
        let after = text.get(start..).unwrap_or_default();
        let is_connection_string = captures.get_match().as_str().starts_with(';');
        let value = up_to_semicolon.captures(after).filter(|_| is_connection_string);
        let value = value.or_else(|| values.captures(after));
        if let Some(value) = value.and_then(|value| value.iter().skip(1).flatten().next())
            && is_secret_name(name.as_str())
            && is_secret_value(name.as_str(), value.as_str())
        {
            let range = start + value.start()..start + value.end();
            found.push(Found { range, label: name.as_str().to_owned() });
        }
    }
    found
}

fn is_secret_name(name: &str) -> bool {
    regex!(
        r"(?ix) token | secret | passw | passphrase | key | auth | credential | cookie | session
            | bearer | signature | private | webhook | licen[sc]e
            | (^|[^a-z]) (pass|pwd?|pat|pin|sig|jwt|dsn|salt|code) ($|[^a-z])
            | pass$ | pwd$"
    )
    .is_match(name)
}

/// Checks whether `text` has only words and short numbers, as `us-east-1` and `en_US.UTF-8` do.
fn is_plain(text: &str) -> bool {
    let is_word = |word: &str| match word.chars().count() {
        0..=4 => true,
        // A number, capitals, or up to three words in camel case.
        5..=15 => regex!(r"^(\d{1,8}|\p{Lu}+|(\p{Lu}?[\p{L}--\p{Lu}]{2,}){1,3})$").is_match(word),
        _ => false,
    };
    !has_key_prefix(text) && text.split(|c: char| !c.is_alphanumeric()).all(is_word)
}

/// Checks whether `text` starts as a path does, or as a list of them such as `${PATH}:/opt/bin`.
fn is_path(text: &str) -> bool {
    let is_base64 = regex!(r"^/[A-Za-z0-9+]{20,}[A-Za-z0-9+/]*=*$").is_match(text);
    !is_base64 && regex!(r"^((~|\.\.?|\x00|[A-Za-z]:)?[/\\]|\x00:)").is_match(text)
}

/// Checks whether `word` looks like a generated key, even without a name that says so.
fn is_random(word: &str) -> bool {
    let is_generated = |run: &str| {
        let has = |test: fn(&char) -> bool| run.chars().any(|c| test(&c));
        run.len() >= 32 || run.len() >= 16 && has(char::is_ascii_digit)
    };
    let is_uuid = regex!(r"[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}").is_match(word);
    let mut runs = word.split(|c: char| !c.is_ascii_alphanumeric());
    !is_path(word) && (has_key_prefix(word) || is_uuid || runs.any(is_generated))
}

/// Checks whether `word` starts as the keys of well-known services do.
fn has_key_prefix(word: &str) -> bool {
    regex!(r"^([spr]k[-_]|gh[opsur]_|github_pat_|glpat-|xox[a-z]-|xapp-|hf_|ntn_|secret_|AKIA|AIza|eyJ)")
        .is_match(word)
}

/// Turns what was found into secret parts.
fn mark(template: &mut Template, mut found: Vec<Found>) {
    found.sort_by_key(|found| found.range.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.range.start <= earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        overlaps
    });
    let outline = template.outline();
    // From the end, so that the ranges still to come stay valid.
    for Found { range, label } in found.into_iter().rev() {
        let text = outline.get(range.clone()).unwrap_or_default();
        // A variable that the server expands itself, or only the punctuation between variables.
        let is_reference = regex!(r"^\$\{\w+\}$").is_match(text)
            || text.contains(PLACEHOLDER) && !text.contains(char::is_alphanumeric);
        if !is_reference {
            template.replace_text(range, |text| secret_parts(text, &label));
        }
    }
}

/// Splits a secret so that it arrives exactly. A variable loses the white space at its ends, and
/// `.env` cannot hold a carriage return, so those stay in the configuration.
fn secret_parts(text: &str, label: &str) -> Vec<Part> {
    let pieces = regex!(r"(\S(?:[^\r]*\S)?)|\s+").captures_iter(text).map(|piece| {
        let value = piece.get_match().as_str().to_owned();
        match piece.get(1) {
            Some(_) => Part::Secret { label: label.to_owned(), value },
            None => Part::Text(value),
        }
    });
    pieces.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Marks `text` without its `«` and `»`, and checks that those are around each secret.
    #[track_caller]
    fn check(mark: fn(&mut Template, &str), context: &str, text: &str) {
        let mut template = Template::parse_config_syntax(&text.replace(['«', '»'], "")).unwrap();
        mark(&mut template, context);
        let shown = template.parts().iter().map(|part| match part {
            Part::Text(text) => text.replace("${", "$${"),
            Part::Secret { value, .. } => format!("«{value}»"),
            Part::Variable(name) => format!("${{{name}}}"),
            _ => "${person.dir}".to_owned(),
        });
        assert_eq!(shown.collect::<String>(), text, "{context}");
    }

    #[test]
    fn a_value_is_secret_unless_both_it_and_its_name_are_plain() {
        for (name, value) in [
            ("GITHUB_TOKEN", "«words»"),
            ("apiKey", "«1234»"),
            ("DB_PASS", " «it's $5» "),
            ("PRIVATE_KEY", "«a\nb»\r\n«c»\n"),
            ("Authorization", "Bearer «abc»"),
            ("Authorization", "Bearer ${TOKEN}"),
            ("X-Auth", "${USER}:${PASS}"),
            ("X-Auth", "${USER}«:pass»"),
            ("ANYTHING", "«hunter2»"),
            ("ANYTHING", "«sk-abc»"),
            ("ANYTHING", "«qWeRtYuI»"),
            ("HEADERS", r#"{"Authorization": "«Bearer abc»"}"#),
            ("DATABASE", "postgres://ann:«p@s/s»@db:5432/app"),
            ("DATABASE", "jdbc:sqlserver://db;user=sa;password=«ab&cd9Zq»"),
            ("ANYTHING", "«/qWeRtYuI1oPaSdFgHjKl2zXcVbNm»"),
            ("HEADERS", r#"«{"X-Tenant":"Zx81kQp0","Referer":"https://a.example"}»"#),
            ("API_URL", "https://example.org/v1"),
            ("TOKEN", ""),
            ("USE_AUTH", "true"),
            ("MAX_TOKENS", "4000"),
            ("KEY_FILE", "/etc/key.pem"),
            ("PATH", "${PATH}:/opt/python311/bin"),
            ("MEMORY_FILE_PATH", "${person.dir}/memory.jsonl"),
            ("REGION", "us-east-1"),
            ("TZ", "America/New_York"),
            ("LANG", "en_US.UTF-8"),
            ("GREETING", "Grüße, 世界"),
        ] {
            check(mark_in_value, name, value);
        }
    }

    #[test]
    fn secrets_are_found_in_arguments_and_urls() {
        for (previous, argument) in [
            ("--api-key", "«abc»"),
            ("-p", "«hunter2»"),
            ("", "--token=«a b&c»"),
            ("-e", "TOKEN=«x»"),
            ("-e", "OTHER=«hunter2»"),
            ("", "--env=TOKEN=«x»"),
            ("--header", "Authorization: Bearer «abc»"),
            ("--header", "X-Tenant:«hunter2»"),
            ("", "--header=Authorization: Bearer «abc»"),
            ("", "redis://:«pass»@cache"),
            ("", "https://«0a1b2c3d»@example.org/1"),
            ("", "https://example.org/mcp?mode=fast&api_key=«abc»&profile=«a1b2c3»"),
            ("", "https://example.org/s/«0123456789abcdef0123»/mcp"),
            ("", "https://example.org/«123e4567-e89b-12d3-a456-426614174000»/sse"),
            ("--config", r#"{"region":"eu","apiKey":"«a\"b»"}"#),
            ("-c", "cd /srv && env TOKEN=«abc» server --password '«a b»' --quiet"),
            ("", "Server=db;Password=«abc»;Database=app"),
            ("", "Server=db;Pwd=«correct horse»;"),
            ("-c", "TOKEN=«abc» exec server -p «Hunter2x9» --port 80"),
            ("-c", "server -H 'Authorization: Token «abcDEF123'»"),
            ("--config", r#""{\"apiKey\":\"«my secret»\"}""#),
            ("", "root:«Hunter2x9»@tcp(db:3306)/app"),
            ("", "scott/«tiger»@db:1521/orcl"),
            ("-u", "admin:«Hunter2x9!»"),
            ("", "--user=admin:«Hunter2x9!»"),
            ("", "-p«Hunter2x9»"),
            ("", "«ghp_abc»"),
            ("", "--id=«0123456789abcdef0123»"),
        ] {
            check(mark_in_argument, previous, argument);
        }
    }

    #[test]
    fn ordinary_arguments_are_left_alone() {
        for (previous, argument) in [
            ("-y", "@upstash/context7-mcp@1.0.14"),
            ("", "keycloak-mcp==1.0"),
            ("", "ghcr.example/org/oauth-server:latest"),
            ("--from", "git+https://example.org/org/server.git"),
            ("", "https://auth.example.org:8443/mcp"),
            ("", "/tmp/0123456789abcdef0123/data"),
            ("", "--local-timezone=America/New_York"),
            ("-e", "GITHUB_TOKEN"),
            ("-p", "8080"),
            ("-u", "1000:1000"),
            ("", "org/server@1.2.3"),
            ("--no-auth", "share"),
            ("--oauth", "--verbose"),
            ("--key-file", "./key.pem"),
            ("--token", "${TOKEN}"),
            ("--header", "Authorization:$${EXPANDED_BY_THE_SERVER}"),
        ] {
            check(mark_in_argument, previous, argument);
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn marking_changes_no_text(
            text in r#"(token|--key|Bearer|a://|0123456789abcdef|[=:@?&/"'\\ \r\né$]){0,12}"#,
            context in "|--token|NAME",
        ) {
            for mark in [mark_in_value, mark_in_argument] {
                let mut template = Template::literal(&text);
                mark(&mut template, &context);
                let mut joined = String::new();
                for part in template.parts() {
                    match part {
                        Part::Text(text) => joined += text,
                        Part::Secret { value, .. } => {
                            prop_assert!(value.trim() == value && !value.contains('\r'));
                            joined += value;
                        }
                        _ => prop_assert!(false, "a variable appeared"),
                    }
                }
                prop_assert_eq!(&joined, &text);
            }
        }
    }
}
