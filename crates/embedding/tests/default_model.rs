//! The default model, in the folder at `MODEL`. Run by `just test-embeddings`.

#![cfg(test)]

mod common;

#[tokio::test]
async fn it_gives_the_reference_implementations_vectors() {
    common::assert_gives_reference_vectors(&std::env::var("MODEL").unwrap(), "default").await;
}
