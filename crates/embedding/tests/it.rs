#![cfg(test)]

mod common;

#[tokio::test]
async fn each_type_of_model_gives_the_reference_implementations_vectors() {
    for kind in ["bert", "xlm-roberta"] {
        common::assert_gives_reference_vectors(&format!("tests/{kind}"), kind).await;
    }
}
