//! Checks that the command parser reads any reply of a model without a panic or a hang, and adds
//! nothing to the text that a person is shown.

#![no_main]

use libfuzzer_sys::fuzz_target;

fuzz_target!(|reply: &str| {
    for prose in command_agent_mcp::fuzzing::prose_of(reply, &["a", "b", "test_echo"]) {
        let mut written = reply.chars();
        assert!(
            prose.chars().all(|shown| written.any(|c| c == shown)),
            "{prose:?} was not written"
        );
        assert!(!prose.contains('\0'), "{prose:?} has the parser's own marker");
    }
});
