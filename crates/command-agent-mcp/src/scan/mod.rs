//! Finding commands in a model's text, in all the ways that small models write them.
//!
//! It always reads the whole text so far, so it cannot matter where a stream's chunks end.

mod block;
mod code;
mod leftovers;

pub(crate) use block::ParsedCall;
use regex::{Regex, regex};

use crate::catalog::{Tool, find_tool};

/// The most openings that are tried in one text. Each may be read to the end of the text, so this
/// bounds the work.
const MAX_OPENINGS: usize = 400;
/// How many places are tried as the end of one block.
const MAX_ENDS: usize = 24;
const TAGS: [&str; 4] = ["<command>", "<tool_call>", "<tool>", "<think>"];

/// Matches the start of anything that may be a command.
fn opening_pattern() -> &'static Regex {
    regex!(
        r#"(?imx)
          (?<tag> <(?:command|tool_call|tool)> )
        | (?<model_specific> \[TOOL_CALLS\]\s*[\w.-]+\[ARGS\] | <function=[\w.-]+> )
        | (?: (?:\[TOOL_CALLS\]|<\|python_tag\|>) \s* )?
          (?<json> (?:\[\s*)? \{\s*"(?:name|tool|type|function|arguments|parameters)"\s*: )
        | ^[\x20\t]* (?<keys> tool:[^\n]*\n\s*parameters: )
        "#
    )
}

/// How much of the model's output a text is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Completeness {
    /// More is coming, so whatever may become a command is held back.
    Streaming,
    /// The model ended it.
    Complete,
    /// A limit ended it, so its last command may be incomplete.
    Truncated,
}

/// A text, split into prose and calls.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Scan {
    /// The text without its commands.
    pub(crate) prose: String,
    pub(crate) calls: Vec<ParsedCall>,
    /// Whether something was meant as a command, and could not be read.
    pub(crate) is_malformed: bool,
    /// Whether the model went on as if a command had run. That part is not in `prose`.
    pub(crate) invents_result: bool,
}

/// A stretch of text that is meant as commands.
struct Block {
    /// Its length in bytes.
    length: usize,
    /// Its calls, or `None` if they are malformed.
    calls: Option<Vec<ParsedCall>>,
}

/// Splits a model's text into prose and calls. A block with a command's own markers, outside code,
/// always counts as a command. Any other block counts only if it names one of `tools`.
pub(crate) fn scan(text: &str, completeness: Completeness, tools: &[Tool]) -> Scan {
    let text = without_thinking(text).replace('\0', "");
    let (mut found, mut rest) = (Scan::default(), &*text);
    for _ in 0..MAX_OPENINGS {
        let Some(opening) = opening_pattern().captures(rest) else { break };
        let (before, from) = rest.split_at(opening.get_match().start());
        let (marker, after) = from.split_at(opening.get_match().len());
        found.prose.push_str(before);
        let block = match (opening.name("tag"), opening.name("json")) {
            (Some(_), _) if before.ends_with('`') && after.starts_with('`') => None,
            // A tag that follows another is probably in a sample of XML.
            (Some(_), _)
                if before.trim_end().ends_with('>') && !block::looks_like_a_call(after) =>
            {
                None
            }
            (Some(_), _) => tagged(after, completeness)
                .map(|block| Block { length: marker.len() + block.length, ..block }),
            (_, Some(json)) => {
                let lead = json.start() - before.len();
                bare_json(from.split_at(lead).1, completeness)
                    .map(|block| Block { length: lead + block.length, ..block })
            }
            _ if opening.name("model_specific").is_some() => Some(model_specific(from)),
            _ => Some(bare_keys(from, completeness)),
        };
        let has_marker = marker.starts_with('<') || marker.to_uppercase().starts_with("[TOOL_");
        let block = block.filter(|Block { length, calls }| {
            let is_unfinished =
                completeness == Completeness::Streaming && calls.is_none() && *length == from.len();
            let sample = code::continued(&found.prose, from);
            let length = sample.map_or(*length, |sample| sample.len().min(*length));
            (has_marker && sample.is_none())
                || is_unfinished
                || names_a_tool(from.split_at(length).0, calls.as_deref(), tools)
        });
        if let Some(Block { length, calls }) = block {
            found.is_malformed |= calls.is_none();
            found.calls.extend(calls.into_iter().flatten());
            // Marks the place, so that a fence around it or an invented result after it can go too.
            found.prose.push('\0');
            rest = from.split_at(length).1;
        } else {
            found.prose.push_str(marker);
            rest = after;
        }
    }
    found.prose.push_str(if completeness == Completeness::Streaming {
        without_half_a_tag(rest)
    } else {
        rest
    });
    found.invents_result = leftovers::invents_result(&found.prose);
    let prose = leftovers::remove(std::mem::take(&mut found.prose));
    prose.trim().clone_into(&mut found.prose);
    found
}

/// Checks whether a block names one of `tools`. `calls` are those in `text`, if it could be parsed.
fn names_a_tool(text: &str, calls: Option<&[ParsedCall]>, tools: &[Tool]) -> bool {
    let Some(calls) = calls else {
        let tool_name = regex!(
            r#"(?im)(?:\b(?:name|tool)["']?\s*:\s*["'`\[]*|<function=|\[TOOL_CALLS\]\s*)([\w.-]+)(?:["'`<>\[\]]|\s*$)"#
        );
        return tool_name
            .captures_iter(text)
            .filter_map(|found| found.get(1))
            .any(|name| find_tool(tools, name.as_str()).is_some());
    };
    // With a list of arguments, `echo` is more likely a program than short for `test_echo`.
    calls.iter().any(|call| {
        find_tool(tools, &call.tool)
            .is_some_and(|tool| tool.name == call.tool || call.arguments.is_object())
    })
}

/// Reads the block after an opening tag. Returns `None` if the tag is only mentioned. A string in
/// the arguments may hold tags itself, so each later tag is tried as the end.
fn tagged(text: &str, completeness: Completeness) -> Option<Block> {
    let is_closing = |tag: &regex::Match| tag.as_str().starts_with("</");
    let end_of = |tag: &regex::Match| if is_closing(tag) { tag.end() } else { tag.start() };
    let tags: Vec<_> =
        regex!(r"(?i)</?(?:command|tool_call|tool)>").find_iter(text).take(MAX_ENDS).collect();
    for tag in &tags {
        if let Some(calls) = block::read(text.split_at(tag.start()).0) {
            return Some(Block { length: end_of(tag), calls: Some(calls) });
        }
    }
    match tags.first() {
        _ if completeness == Completeness::Streaming => {
            Some(Block { length: text.len(), calls: None })
        }
        Some(tag) if is_closing(tag) => Some(Block { length: tag.end(), calls: None }),
        Some(tag) => text
            .split_at(tag.start())
            .0
            .to_lowercase()
            .contains("parameters")
            .then(|| Block { length: tag.start(), calls: None }),
        None if block::looks_like_a_call(text) => Some(Block {
            length: text.len(),
            calls: block::read(text).filter(|_| completeness == Completeness::Complete),
        }),
        None => None,
    }
}

/// Reads a call that is JSON with no tag around it.
fn bare_json(text: &str, completeness: Completeness) -> Option<Block> {
    match block::first_json(text) {
        Ok((json, length)) => {
            block::from_json(&json, true).map(|calls| Block { length, calls: Some(calls) })
        }
        Err(error) => {
            let may_be_a_call = completeness != Completeness::Complete
                || block::ARGUMENT_KEYS.iter().any(|key| text.contains(&format!("\"{key}\"")));
            (error.is_eof() && may_be_a_call).then_some(Block { length: text.len(), calls: None })
        }
    }
}

/// Takes a block in the syntax of one family of models. It is reported as malformed, which leaves
/// it to the repair request.
fn model_specific(text: &str) -> Block {
    const END: &str = "</function>";
    Block { length: text.find(END).map_or(text.len(), |at| at + END.len()), calls: None }
}

/// Reads lines of `key: value` with no tag around them. The block ends at the first blank line or
/// fence at which it parses.
fn bare_keys(text: &str, completeness: Completeness) -> Block {
    let breaks = text
        .match_indices("\n\n")
        .chain(text.match_indices("\n```"))
        .map(|(at, _)| at)
        .take(MAX_ENDS);
    let mut ends: Vec<_> = breaks.collect();
    ends.sort_unstable();
    let first = ends.first().copied().unwrap_or(text.len());
    ends.extend((completeness == Completeness::Complete).then_some(text.len()));
    let read =
        |end: usize| Some(Block { length: end, calls: Some(block::read(text.split_at(end).0)?) });
    ends.into_iter().find_map(read).unwrap_or(Block { length: first, calls: None })
}

/// Strips the model's `<think>` section, so that what it only considered is neither shown nor
/// proposed.
pub(crate) fn without_thinking(text: &str) -> &str {
    let is_opened = text.trim_start().starts_with("<think>");
    // Some templates write the opening tag themselves. One in quotes is only mentioned.
    let is_quoted = |before: &str| {
        before.contains("<think>") || before.ends_with('`') || before.matches('"').count() % 2 == 1
    };
    match text.split_once("</think>") {
        Some((thinking, answer)) if is_opened || !is_quoted(thinking) => answer,
        None if is_opened => "",
        _ => text,
    }
}

/// Strips the start of a tag from the end of a text that is still streaming.
fn without_half_a_tag(text: &str) -> &str {
    let halves = text.rfind('<').map(|at| text.split_at(at));
    halves
        .filter(|(_, half)| TAGS.iter().any(|tag| tag.starts_with(&half.to_lowercase())))
        .map_or(text, |(before, _)| before)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn scan(text: &str, completeness: Completeness) -> Scan {
        let tools = ["a", "b", "test_echo"].map(|name| Tool {
            name: name.into(),
            description: String::new(),
            schema: json!({}),
            is_read_only: true,
        });
        super::scan(text, completeness, &tools)
    }

    /// The prose, then each command, then `!` if one was garbled.
    fn read(text: &str, completeness: Completeness) -> String {
        let Scan { prose, calls, is_malformed, .. } = scan(text, completeness);
        let commands = calls.iter().map(|call| format!("{}{}", call.tool, call.arguments));
        [prose]
            .into_iter()
            .chain(commands)
            .chain(is_malformed.then(|| "!".into()))
            .collect::<Vec<_>>()
            .join("|")
    }

    #[test]
    fn commands_are_found_however_they_are_written() {
        for (text, expected) in [
            (
                "Sure.\n<command>\ntool: a\nparameters: {\n \"x\": 1\n}\ndescription: d\n</command>\nOK?",
                "Sure.\n\nOK?|a{\"x\":1}",
            ),
            (
                "<COMMAND>\nTool: [a]\nParameters:\n  - x=\"b c\"\n  y: C:\\d\n</command>",
                r#"|a{"x":"b c","y":"C:\\d"}"#,
            ),
            ("```xml\n<command>tool: \"a\"</command>\n```", "|a{}"),
            (
                r#"<tool_call>[{"name":"a","arguments":"{}"}],{"name":"b","parameters":{}}</tool_call>"#,
                "|a{}|b{}",
            ),
            (
                r#"<tool_call>{"name":"a","arguments":{"x":"</tool_call><command>"}}</tool_call>"#,
                r#"|a{"x":"</tool_call><command>"}"#,
            ),
            ("The <command> tag:\n<command>\ntool: a\nparameters: {}", "The <command> tag:|a{}"),
            ("```json\n{\"name\": \"a\", \"arguments\": {}}\n```", "|a{}"),
            ("tool: a\nparameters: {}\n\nResult:\n42", "|a{}"),
            ("<think><command>tool: a</command></think>No.", "No."),
            ("Maybe <command>tool: a</command>, or not.</think>No.", "No."),
            (r#"I call: {"name":"a","args":{"x":1}}"#, r#"I call:|a{"x":1}"#),
            (r#"<|python_tag|>{"type":"function","name":"a","parameters":{}}"#, "|a{}"),
            (r#"{"function":{"arguments":{},"name":"a"}}"#, "|a{}"),
            ("<command>tool: a\ndescription: d\nparams: {\"x\":1}</command>", r#"|a{"x":1}"#),
            ("<command>tool: a\ndescription: d\nx: 1</command>", "|!"),
            (r#"<tool_call>{"name":"a","x":1}</tool_call>"#, "|!"),
            (r#"{"name":"a","arguments":{}"#, "|!"),
            ("[TOOL_CALLS]a[ARGS]{}", "|!"),
            ("<tool_call>\n<function=a>\n</function>", "|!"),
            ("So.<function=a></function></tool_call>", "So.|!"),
            ("<tool_call>[]</tool_call>", ""),
            ("<command>rm -rf /</command>", "|!"),
            ("<command>tool: a\nparameters: {\"x\": </command>", "|!"),
        ] {
            assert_eq!(read(text, Completeness::Complete), expected, "{text}");
        }
    }

    #[test]
    fn talk_of_commands_stays_text() {
        for text in [
            "Run `<command>` or sudo <command> now.",
            "{\"name\": \"Ann\", \"age\": 3}",
            r#"{"name":"w","description":"Weather","parameters":{"type":"object","properties":{}}}"#,
            "<hook><command>make test</command></hook>",
            "Tool: a hammer",
            "a </command> b <",
        ] {
            assert_eq!(read(text, Completeness::Complete), text);
        }
    }

    #[test]
    fn what_names_no_offered_tool_stays_in_the_answer() {
        for text in [
            "```json\n{\"name\": \"Run tests\", \"args\": [\"-m\", \"pytest\"]}\n```",
            r#"{"configurations": [{"name": "Debug", "type": "python", "args": []}]}"#,
            r#"[{"name": "echo", "args": ["-n"]}]"#,
            r#"Send {"name": "get_weather", "arguments": {"city": "Oslo"}} to it."#,
            r#"It starts {"name": "a build", "params": {"x": 1,"#,
            "```yaml\ntool: hammer\nparameters:\n  weight: 2\n```",
            "```xml\n<command>make test</command>\n```",
            "```\n<tool_call>{\"name\": \"other\", \"arguments\": {}}</tool_call>\n```",
        ] {
            for completeness in [Completeness::Complete, Completeness::Truncated] {
                assert_eq!(read(text, completeness), text);
            }
        }
        let data = "```json\n{\"name\": \"Run\", \"args\": []}\n```";
        let text = format!("{data}\n{{\"name\": \"echo\", \"args\": {{}}}}");
        assert_eq!(read(&text, Completeness::Complete), format!("{data}|echo{{}}"));
        assert_eq!(read(data, Completeness::Streaming), data);
    }

    const SAMPLES: [&str; 12] = [
        "In XML, `<command>pytest -x</command>` runs it.",
        "Write ``<tool>a `b`</tool>`` there.",
        "Llama writes `<function=other>` first.",
        "Use:\n~~~xml\n<command>{\"name\": \"Run tests\", \"args\": [\"-m\"]}</command>\n~~~",
        "Config:\n\n    <command>make test</command>\n\nDone.",
        "1. Add:\n   ```xml\n   <command>make</command>\n   ```",
        "````md\n```xml\n<command>make</command>\n```\n````",
        "Like this: ```xml\n<command>make</command>\n```",
        "<details>\n~~~\n<command>make</command>\n~~~",
        "```xml\n<tool>a</tool>\n```",
        "End it with `</command>`.",
        "<hook><command>make test</command></hook>",
    ];

    #[test]
    fn a_sample_stays_whole_in_any_kind_of_code_and_beside_a_command() {
        let command = "<command>\ntool: a\nparameters: {\"x\": \"```\"}\n</command>";
        for sample in SAMPLES {
            assert_eq!(read(sample, Completeness::Complete), sample);
            for text in [format!("{sample}\n{command}"), format!("{command}\n{sample}")] {
                assert_eq!(
                    read(&text, Completeness::Complete),
                    format!("{sample}|a{{\"x\":\"```\"}}")
                );
            }
        }
    }

    #[test]
    fn code_that_names_an_offered_tool_is_a_command_and_leaves_nothing() {
        for text in [
            "So:\n~~~xml\n<command>tool: a</command>\n~~~",
            "So:\n````\n<command>tool: a</command>\n````",
            "So: ```xml\n<command>tool: a</command>\n```",
            "So:\n\n    <command>tool: a</command>",
            "So: `<command>tool: a</command>`",
            "So:\n```\n{\"name\": \"a\", \"arguments\": {}}\n</tool_call>\n```",
        ] {
            assert_eq!(read(text, Completeness::Complete), "So:|a{}", "{text}");
        }
    }

    #[test]
    fn data_does_not_hide_a_later_command() {
        let text = "{\"name\": \"Ann\"}\n".repeat(50) + "<command>tool: a</command>\nResult: 4";
        let found = scan(&text, Completeness::Complete);
        assert_eq!((found.calls.len(), found.invents_result), (1, true));
    }

    #[test]
    fn a_command_that_was_cut_off_is_not_one() {
        assert_eq!(
            read(
                "<command>tool: a</command><command>tool: b\nparameters:\n path: /home",
                Completeness::Truncated
            ),
            "|a{}|!"
        );
        assert_eq!(read("tool: b\nparameters:\n path: /home", Completeness::Truncated), "|!");
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn a_command_arrives_whole_and_no_part_of_it_is_ever_shown(
            prose in "[a-zé .]{0,20}",
            value in r#"(\PC|"|\\|\n|</command>|</tool_call>|<command>|tool: b\n|description: ){0,8}"#,
            is_json: bool,
        ) {
            let arguments = json!({ "x": value });
            let text = if is_json {
                format!("{prose}<tool_call>{}</tool_call>", json!({ "name": "a", "arguments": arguments }))
            } else {
                format!("{prose}<command>\ntool: a\nparameters: {arguments:#}\ndescription: d\n</command>")
            };
            prop_assert_eq!(read(&text, Completeness::Complete), format!("{}|a{arguments}", prose.trim()));
            for (end, _) in text.char_indices() {
                let shown = scan(text.split_at(end).0, Completeness::Streaming).prose;
                prop_assert!(prose.trim().starts_with(&shown), "{shown:?} at {end}");
            }
        }

        #[test]
        fn any_text_can_be_read(text in r#"(<|>|/|command|tool_call|tool:|parameters:|\{|\}|\[|"name":|"|\n|`|é|İ| ){0,30}"#) {
            for completeness in [Completeness::Streaming, Completeness::Complete, Completeness::Truncated] {
                prop_assert!(scan(&text, completeness).prose.len() <= text.len());
            }
        }
    }
}
