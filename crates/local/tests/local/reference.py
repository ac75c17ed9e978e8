"""Writes reference.json: what transformers computes for the tiny models of tiny.rs, and for real encoders.

Needs torch and transformers. The weights come from a formula that tiny.rs repeats, so none are stored.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

GRANITE = "ibm-granite/granite-embedding-107m-multilingual"
COMMON = {
    "vocab_size": 268,
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-6,
}
CONFIGS: dict[str, dict[str, Any]] = {
    "qwen3": COMMON | {"num_attention_heads": 4, "head_dim": 128, "rope_theta": 1e6, "tie_word_embeddings": True},
    "llama": COMMON | {"num_attention_heads": 8, "head_dim": 32, "rope_theta": 1e4, "tie_word_embeddings": False},
}
TOKENS = [(index * index * 7 + index * 3 + 1) % 268 for index in range(170)]
LENGTHS = [1, 33, 169, 170]
TEXT, QUERY = "A hermit crab trades its shell for a larger one as it grows.", "Why do crabs change shells?"
# Each with how many times TEXT is repeated as its passage.
CLAIMS = [
    (1, "Hermit crabs change shells."),
    (1, "It takes a smaller shell."),
    (1, "Crabs grow fast."),
    (16, "Crabs like large shells."),
]


def weights(name: str, shape: torch.Size) -> torch.Tensor:
    seed = sum(byte * place for place, byte in enumerate(name.encode(), 1))
    state = (np.arange(shape.numel(), dtype=np.uint64) + np.uint64(seed << 24)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    noise = (state >> np.uint64(48)).astype(np.float32) / 32768 - 1
    return torch.from_numpy(1 + noise / 2 if len(shape) == 1 else noise / 8).reshape(shape)


def rounded(values: torch.Tensor) -> list[float]:
    return [round(value, 4) for value in values.tolist()]


def decoder(kind: str) -> dict[str, Any]:
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(kind, **CONFIGS[kind]))
    for name, parameter in model.named_parameters():
        parameter.copy_(weights(name, parameter.shape))
    logits = model.eval()(torch.tensor([TOKENS])).logits[0]
    return {"config": CONFIGS[kind], "logits": {length: rounded(logits[length - 1]) for length in LENGTHS}}


def query_vector(name: str, prefix: str = "") -> list[float]:
    tokens = transformers.AutoTokenizer.from_pretrained(name)(prefix + QUERY, return_tensors="pt")
    mean = transformers.AutoModel.from_pretrained(name)(**tokens).last_hidden_state[0].mean(0)
    return rounded(mean / mean.norm())


def first_token_vectors(name: str) -> list[tuple[str, list[float]]]:
    """For several scripts, and for letters that the vocabulary lacks."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
    texts = [QUERY, "Straßenbahnhaltestelle ｆｕｌｌ 寄居蟹为什么换壳？ Почему? a𓀀𓀁b ﬁn"]
    states = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0, 0] for text in texts]
    return [(text, rounded(state / state.norm())) for text, state in zip(texts, states, strict=True)]


def score(name: str) -> float:
    tokens = transformers.AutoTokenizer.from_pretrained(name)(QUERY, TEXT, return_tensors="pt")
    return rounded(transformers.AutoModelForSequenceClassification.from_pretrained(name)(**tokens).logits[0])[0]


def entailment(name: str) -> list[list[float]]:
    """For each claim, the chances that it follows and that it is contradicted."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)
    pairs = [tokenizer(" ".join([TEXT] * times), claim, return_tensors="pt") for times, claim in CLAIMS]
    return [rounded(model(**pair).logits[0].softmax(0)[[0, 2]]) for pair in pairs]


with torch.no_grad():
    reference = {
        "transformers": transformers.__version__,
        "tokens": TOKENS,
        **{kind: decoder(kind) for kind in CONFIGS},
        "text": TEXT,
        "query": QUERY,
        "score": score("cross-encoder/ms-marco-MiniLM-L6-v2"),
        "sentence-transformers/all-MiniLM-L6-v2": query_vector("sentence-transformers/all-MiniLM-L6-v2"),
        "intfloat/e5-small-v2": query_vector("intfloat/e5-small-v2", "query: "),
        GRANITE: first_token_vectors(GRANITE),
        "claims": CLAIMS,
        "entailment": entailment("MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"),
    }
lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in reference.items())
Path(__file__).with_name("reference.json").write_text(f"{{\n{lines}\n}}\n")
