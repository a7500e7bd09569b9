//! The guided conversations that a host can offer.

/// The name, title and text of each prompt.
pub(crate) const ALL: [(&str, &str, &str); 2] = [
    (
        "draft_announcement",
        "Draft an announcement",
        "Help me draft an announcement for our site. Ask me only for what you cannot work out: a \
         title, the text, and a one-sentence summary. Find one to six fitting tags with list_tags. \
         If it is for an affinity group, check list_affinity_groups, and ask where I want it \
         shared. Call create_announcement without `confirmation`, show me the preview and its \
         warnings, and wait. If I agree, call it again with the confirmation, and give me the \
         edit link. Then ask whether to submit it for review.",
    ),
    (
        "draft_event",
        "Draft an event",
        "Help me draft an event for our site. Ask me only for what you cannot work out: a title, \
         its type, the location, a description, the time zone, and when it is: one date, several, \
         or a repeating rule. Ask whether it has a registration link and a capacity. Call \
         create_event without `confirmation`, show me the preview with its dates and warnings, \
         and wait. If I agree, call it again with the confirmation, and give me the edit link. \
         Then ask whether to submit it for review.",
    ),
];
