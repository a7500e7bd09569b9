//! Running a BERT or XLM-RoBERTa sentence model on the CPU.

use anyhow::{Context, bail, ensure};
use candle_core::{DType, Device, IndexOp, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use crate::folder::{CONFIG, LIMITS, MODULES, ModelFolder, POOLING, TOKENIZER, WEIGHTS};

const POSITIONS: &str = "embeddings.position_embeddings.weight";

pub(crate) struct Encoder {
    tokenizer: Tokenizer,
    model: BertModel,
    pooling: Pooling,
}

/// How the vectors of a text's tokens become one.
enum Pooling {
    First,
    Mean,
}

#[derive(Deserialize)]
struct PoolingFile {
    pooling_mode_cls_token: bool,
    pooling_mode_mean_tokens: bool,
}

#[derive(Deserialize)]
struct LimitsFile {
    max_seq_length: usize,
}

#[derive(Deserialize)]
struct Module {
    #[serde(rename = "type")]
    kind: String,
}

impl Encoder {
    pub(crate) fn load(folder: &ModelFolder) -> anyhow::Result<Self> {
        let pooling = Pooling::of(folder)?;
        let (model, positions) = load_model(folder)?;
        let LimitsFile { max_seq_length } = folder.read_json(LIMITS)?;
        let max_length = max_seq_length.min(positions);
        let mut tokenizer = Tokenizer::from_file(folder.path(TOKENIZER))
            .map_err(anyhow::Error::from_boxed)
            .with_context(|| format!("cannot read `{TOKENIZER}`"))?;
        tokenizer
            .with_padding(None)
            .with_truncation(Some(TruncationParams { max_length, ..TruncationParams::default() }))
            .map_err(anyhow::Error::from_boxed)?;
        Ok(Self { tokenizer, model, pooling })
    }

    pub(crate) fn embed(&self, text: &str) -> anyhow::Result<Vec<f32>> {
        let encoding =
            self.tokenizer.encode(text.trim(), true).map_err(anyhow::Error::from_boxed)?;
        let ids = Tensor::new(encoding.get_ids(), &Device::Cpu)?.unsqueeze(0)?;
        let tokens = self.model.forward(&ids, &ids.zeros_like()?, None)?.squeeze(0)?;
        let vector: Vec<f32> = match self.pooling {
            Pooling::First => tokens.i(0)?.to_vec1()?,
            Pooling::Mean => tokens.mean(0)?.to_vec1()?,
        };
        ensure!(
            vector.iter().all(|part| part.is_finite())
                && vector.iter().any(|part| part.is_normal()),
            "the model's weights are damaged"
        );
        Ok(vector)
    }
}

impl Pooling {
    fn of(folder: &ModelFolder) -> anyhow::Result<Self> {
        for Module { kind } in folder.read_json::<Vec<Module>>(MODULES)? {
            let is_known =
                [".Transformer", ".Pooling", ".Normalize"].iter().any(|end| kind.ends_with(end));
            ensure!(is_known, "it needs the module `{kind}`, which is not supported");
        }
        let file: PoolingFile = folder.read_json(POOLING)?;
        match (file.pooling_mode_cls_token, file.pooling_mode_mean_tokens) {
            (true, false) => Ok(Self::First),
            (false, true) => Ok(Self::Mean),
            _ => bail!("only pooling by the first token or by the mean is supported"),
        }
    }
}

/// Returns the model, and how many tokens it can read.
fn load_model(folder: &ModelFolder) -> anyhow::Result<(BertModel, usize)> {
    let json: serde_json::Value = folder.read_json(CONFIG)?;
    let kind = json.get("model_type").and_then(|kind| kind.as_str()).unwrap_or_default();
    ensure!(
        matches!(kind, "bert" | "xlm-roberta"),
        "it is of the type `{kind}`, and only `bert` and `xlm-roberta` are supported"
    );
    let mut config =
        Config::deserialize(&json).with_context(|| format!("cannot read `{CONFIG}`"))?;
    let mut weights = candle_core::safetensors::load(folder.path(WEIGHTS), &Device::Cpu)
        .with_context(|| format!("cannot read `{WEIGHTS}`"))?;
    if kind == "xlm-roberta" {
        // It differs from BERT only in counting positions from after its padding token's id.
        let unused = config.pad_token_id.saturating_add(1);
        config.max_position_embeddings = config.max_position_embeddings.saturating_sub(unused);
        let table =
            weights.get_mut(POSITIONS).with_context(|| format!("it has no `{POSITIONS}`"))?;
        *table = table.narrow(0, unused, config.max_position_embeddings)?;
    }
    let model =
        BertModel::load(VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu), &config)?;
    Ok((model, config.max_position_embeddings))
}
