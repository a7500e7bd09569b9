"""Writes the embedding crate's test data with Sentence Transformers, the reference implementation.

Run it in crates/embedding/tests, with the folder of the default model as its argument. It makes two
tiny models with random weights, one of each supported type, and the vectors that all three give.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

TEXTS = [
    "Seeking a Rust mentor",
    "  Zoë verleiht ihren Anhänger in Köln!\n",
    "ピアノの先生を探しています 🎹",
    "Ищу напарника для бега",
    "far too long for any model " * 200,
]
SPECIAL = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
LETTERS = "abcdefghijklmnopqrstuvwxyz"


def make_tokenizer() -> Tokenizer:
    words = [*SPECIAL, *LETTERS, *(f"##{letter}" for letter in LETTERS)]
    tokenizer = Tokenizer(models.WordPiece({word: place for place, word in enumerate(words)}))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    return tokenizer


def make_model(folder: Path, kind: str, pools_first: bool) -> None:
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 2}
    config = AutoConfig.for_model(
        kind,
        vocab_size=56,
        num_attention_heads=2,
        max_position_embeddings=40,
        pad_token_id=1,
        initializer_range=0.5,
        **sizes,
    )
    AutoModel.from_config(config).save_pretrained(folder)
    make_tokenizer().save(str(folder / "tokenizer.json"), pretty=False)
    module = "sentence_transformers.models"
    files = {
        "sentence_bert_config.json": {"max_seq_length": 32},
        "modules.json": [
            {"idx": 0, "name": "0", "path": "", "type": f"{module}.Transformer"},
            {"idx": 1, "name": "1", "path": "1_Pooling", "type": f"{module}.Pooling"},
        ],
        "1_Pooling/config.json": {
            "word_embedding_dimension": 8,
            "pooling_mode_cls_token": pools_first,
            "pooling_mode_mean_tokens": not pools_first,
        },
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content) + "\n")


def load(folder: Path) -> SentenceTransformer:
    """Loads a tiny model, from a copy that also says which tokenizer class it has."""
    copy = shutil.copytree(folder, Path(tempfile.mkdtemp()) / "model")
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=make_tokenizer(), pad_token="[PAD]")
    tokenizer.save_pretrained(copy)
    return SentenceTransformer(str(copy))


def vectors(model: SentenceTransformer) -> list[list[float]]:
    unit = [model.encode(text, normalize_embeddings=True).tolist() for text in TEXTS]
    return [[round(part, 5) for part in vector] for vector in unit]


torch.manual_seed(1)
reference = {"texts": TEXTS, "default": vectors(SentenceTransformer(sys.argv[1]))}
for kind, pools_first in [("bert", False), ("xlm-roberta", True)]:
    make_model(Path(kind), kind, pools_first)
    reference[kind] = vectors(load(Path(kind)))
Path("reference.json").write_text(json.dumps(reference, ensure_ascii=False) + "\n")
