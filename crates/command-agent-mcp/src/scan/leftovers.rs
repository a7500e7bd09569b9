//! Tidying the prose after its commands have been cut out. A NUL marks where each command was.

use regex::{Captures, Match, regex};

use super::code;

/// Checks whether the model went on as if a command had run.
pub(super) fn invents_result(prose: &str) -> bool {
    regex!(r"(?i)\u{0}\s*Result:").is_match(prose)
}

/// Removes the marks, the fences around them, an invented result and stray closing tags.
pub(super) fn remove(prose: String) -> String {
    if !prose.contains('\0') {
        return prose;
    }
    let leftovers = regex!(
        r"(?ix)
          (?<wrapping>
              `\u{0}`
            | (?:`{3,}|~{3,})\w*\s* \u{0} (?:[\s\u{0}]|</(?:command|tool_call|tool)>)* (?:`{3,}|~{3,}|\z)
          )
        | \u{0}\s*Result:(?s:.*)
        | \u{0}
        | (?<closing> </(?:command|tool_call|tool)> )
        "
    );
    let code = code::ranges(&prose);
    let code_before = |found: Match| {
        let range = code.iter().find(|range| range.contains(&found.start()))?;
        prose.get(range.start..found.start())
    };
    // Such a fence closes the code before a command, and is not around the command.
    let ends_a_sample =
        |fence: Match| code_before(fence).is_some_and(|code| !code.trim().is_empty());
    let is_in_a_sample = |tag: Match| code_before(tag).is_some() || has_opening(&prose, tag);
    let kept = |found: &Captures| {
        let stays = found.name("wrapping").is_some_and(ends_a_sample)
            || found.name("closing").is_some_and(is_in_a_sample);
        if stays { found.get_match().as_str().replace('\0', "") } else { String::new() }
    };
    leftovers.replace_all(&prose, kept).into_owned()
}

/// Checks whether a closing tag's opening is in the prose too, with no command between them.
fn has_opening(prose: &str, tag: Match) -> bool {
    let before = prose.split_at(tag.start()).0;
    // Without its `>`, since attributes may follow.
    let opening = tag.as_str().replace(['/', '>'], "");
    before.rsplit('\0').next().is_some_and(|text| text.contains(&opening))
}
