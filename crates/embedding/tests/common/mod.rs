use embedding::{LocalModel, ModelFolder};
use serde::Deserialize;
use serde_json::Value;

/// Checks that the model in `folder` gives the vectors that Sentence Transformers gave under `name`.
pub(crate) async fn assert_gives_reference_vectors(folder: &str, name: &str) {
    let reference: Value = serde_json::from_str(include_str!("../reference.json")).unwrap();
    let model = LocalModel::open(ModelFolder(folder.into())).unwrap();
    let texts = Vec::<String>::deserialize(&reference["texts"]).unwrap();
    let vectors = Vec::<Vec<f32>>::deserialize(&reference[name]).unwrap();
    assert_eq!(texts.len(), vectors.len());
    for (text, expected) in texts.iter().zip(vectors) {
        let vector = model.embed(text).await.unwrap();
        let length = vector.iter().map(|part| part * part).sum::<f32>().sqrt();
        assert_eq!(vector.len(), expected.len());
        for (part, expected) in vector.iter().zip(expected) {
            assert!((part / length - expected).abs() < 1e-4, "{name}: {text:.40}");
        }
    }
}
