"""Converts a small Llama or BERT model from the Hugging Face hub to GGUF, for tests.

Usage: make_gguf.py HUB_NAME OUTPUT.gguf
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Json = dict[str, Any]
Tensors = dict[str, NDArray[np.float32]]


def fetch_json(model: str, name: str) -> Json:
    content: Json = json.loads(Path(hf_hub_download(model, name)).read_text(encoding="utf-8"))
    return content


def fetch_tensors(model: str) -> Tensors:
    """Reads the file itself, because NumPy has no bfloat16 for the safetensors package to use."""
    data = np.memmap(hf_hub_download(model, "model.safetensors"), mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    tensors: Tensors = {}
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if entry.get("dtype") in ("BF16", "F32"):
            raw = data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]]
            wide = raw if entry["dtype"] == "F32" else raw.view(np.uint16).astype(np.uint32) << 16
            tensors[name] = np.asarray(wide).view(np.float32).reshape(entry["shape"])
    return tensors


def vocabulary(tokenizer: Json) -> tuple[list[str], list[gguf.TokenType]]:
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids: dict[str, int] = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.__getitem__)
    return tokens, [gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens]


def describe_llama(writer: gguf.GGUFWriter, model: str, config: Json, tensors: Tensors) -> None:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])

    tokenizer = fetch_json(model, "tokenizer.json")
    tokens, kinds = vocabulary(tokenizer)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(fetch_json(model, "tokenizer_config.json")["chat_template"])

    # GGUF rotates neighbouring pairs where the hub's weights rotate halves.
    for name, weight in tensors.items():
        for part, heads in (("q_proj", "num_attention_heads"), ("k_proj", "num_key_value_heads")):
            if part in name:
                tensors[name] = (
                    weight.reshape(config[heads], 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
                )


def describe_bert(writer: gguf.GGUFWriter, model: str, config: Json, tensors: Tensors) -> None:
    ranks = "classifier.weight" in tensors
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.RANK if ranks else gguf.PoolingType.MEAN)

    tokens, kinds = vocabulary(fetch_json(model, "tokenizer.json"))
    # WordPiece marks the pieces that continue a word; GGUF marks those that begin one.
    marked = [
        token if token[0] == "[" and len(token) > 2 else token[2:] if token[:2] == "##" else "\u2581" + token
        for token in tokens
    ]
    writer.add_tokenizer_model("bert")
    writer.add_token_list(marked)
    writer.add_token_types(kinds)
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_bos_token_id(tokens.index("[CLS]"))
    writer.add_eos_token_id(tokens.index("[SEP]"))
    writer.add_sep_token_id(tokens.index("[SEP]"))
    writer.add_unk_token_id(tokens.index("[UNK]"))
    writer.add_pad_token_id(tokens.index("[PAD]"))

    for name in list(tensors):
        tensor, name = tensors.pop(name), name.removeprefix("bert.")
        if "pooler" not in name and "classifier" not in name:
            tensors[name] = tensor
        elif ranks:
            writer.add_tensor(name.replace("pooler.dense", "cls").replace("classifier", "cls.output"), tensor)


def convert(model: str, output: Path) -> None:
    config, tensors = fetch_json(model, "config.json"), fetch_tensors(model)
    family, layers = config["model_type"], config["num_hidden_layers"]
    draft = output.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, family)
    writer.add_name(model.split("/")[-1])
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0 if family == "llama" else gguf.LlamaFileType.ALL_F32)
    {"llama": describe_llama, "bert": describe_bert}[family](writer, model, config, tensors)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], layers)
    for name, tensor in tensors.items():
        renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if renamed is None:
            sys.exit(f"{model} has a tensor with no name in GGUF: {name}")
        if family == "llama" and tensor.ndim == 2:
            q8 = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(renamed, gguf.quantize(tensor, q8), raw_dtype=q8)
        else:
            writer.add_tensor(renamed, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.rename(output)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(sys.argv[1], Path(sys.argv[2]))
