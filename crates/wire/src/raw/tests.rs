use proptest::prelude::*;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::*;

fn check(json: &str, max_depth: usize) -> Result<(), BadJson> {
    RawJson::parse_strictly(json, max_depth).map(drop)
}

#[test]
fn repeated_keys_are_found_at_any_level_and_in_any_spelling() {
    let repeated = Err(BadJson::RepeatedKey("a".into()));
    assert_eq!(check(r#"{"a":1,"b":{"c":2},"a":3}"#, 9), repeated);
    assert_eq!(check(r#"[{"x":{"a":1,"\u0061" : 2}}]"#, 9), repeated);
    assert_eq!(check(r#"{"a":{"a":"a"},"b":[{"a":1},{"a":"\"a\":{\\"}]}"#, 9), Ok(()));
    assert_eq!(check(r#"{"\ud800":1}"#, 9), Err(BadJson::BadKey));
}

#[test]
fn depth_counts_objects_and_arrays_but_not_brackets_in_strings() {
    assert_eq!(check(r#"{"a":["[[["]}"#, 2), Ok(()));
    assert_eq!(check(r#"{"a":[[]]}"#, 2), Err(BadJson::TooDeep(2)));
}

#[test]
fn any_depth_and_width_is_read_where_there_is_no_limit() {
    let deep = format!("{}1{}", r#"{"a":["#.repeat(100_000), "]}".repeat(100_000));
    assert!(RawJson::parse(&*deep).is_ok() && RawJson::parse(format!("[{deep}")).is_err());
    assert_eq!(check(&deep, u8::MAX.into()), Err(BadJson::TooDeep(255)));

    let wide: Value = (0..1000).map(|n| (n.to_string(), serde_json::json!({ "n": n }))).collect();
    let wide = serde_json::json!({ "wide": wide, "after": { "a": 1 } });
    assert_eq!(taken_apart(&RawJson::parse(wide.to_string()).unwrap()), wide);
}

#[test]
fn an_edit_leaves_the_other_values_untouched() {
    let json = r#"{"name":"a_b","id":9007199254740993123,"x":[1.10, "\ud83d"],"gone":0}"#;
    let mut object = RawObject::parse(json).unwrap();
    object.set("name", raw("b"));
    object.remove("gone");
    let expected = r#"{"name":"b","id":9007199254740993123,"x":[1.10, "\ud83d"]}"#;
    assert_eq!([object.to_json().get(), raw(&object).get()], [expected; 2]);
}

#[test]
fn keys_and_strings_are_compared_after_unescaping() {
    let object = RawObject::parse(r#"{"n\u0061me":"\u0062"}"#).unwrap();
    assert_eq!(object.text("name").unwrap(), "b");
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = r#"[{}\[\]":\\é, \n/u\x01]{0,6}|[a\\"]{28,70}"#;
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    scalar.prop_recursive(6, 30, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn taken_apart(json: &RawJson) -> Value {
    match (json.object(), json.items(), json.text()) {
        (Some(object), ..) => object.entries().map(|(k, v)| (k, taken_apart(v))).collect(),
        (_, Some(items), _) => items.iter().map(taken_apart).collect(),
        (.., Some(text)) => text.into(),
        _ => serde_json::from_str(json.get()).unwrap(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..testkit::seeded() })]

    #[test]
    fn the_parts_are_those_that_serde_finds_and_go_together_again(value in any_json()) {
        for text in [value.to_string(), format!(" \t{value:#}\r\n")] {
            let json = RawJson::parse_strictly(text, 9).unwrap();
            prop_assert_eq!(&taken_apart(&json), &value);
            let rebuilt = json.object().map_or(json, |object| object.to_json());
            prop_assert_eq!(&taken_apart(&rebuilt), &value);
        }
    }

    #[test]
    fn the_canonical_form_is_what_serde_writes_with_sorted_keys(mut value in any_json()) {
        let json = RawJson::parse(format!("{value:#}").replace('é', r"\u00E9")).unwrap();
        value.sort_all_objects();
        for json in [json.detached(), json] {
            let mut canonical = String::new();
            write_canonical(&json, &mut canonical);
            prop_assert_eq!(canonical, value.to_string());
        }
    }

    #[test]
    fn damaged_text_is_json_only_if_serde_says_so(
        value in any_json(),
        place in any::<prop::sample::Index>(),
        removed in 0..3_usize,
        damage in r#"([{}\[\]",:\\ \n\x0c0.e+-]|null|\\u|\\ud800|\\u00e9|\\/|é){0,3}"#,
    ) {
        let mut text: Vec<char> = value.to_string().chars().collect();
        let place = place.index(text.len() + 1);
        text.splice(place..(place + removed).min(text.len()), damage.chars());
        let text = String::from_iter(text);
        let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
        prop_assert_eq!(RawJson::parse(&*text).is_ok(), is_json, "{}", text);
        prop_assert!(is_json || check(&text, 9).is_err());
    }
}
