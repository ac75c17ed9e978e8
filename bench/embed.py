"""Embedding speed beside ONNX Runtime: `embed.py --pagu BINARY --model FOLDER --onnx FILE... MEMORIES`.

FOLDER is the model in safetensors, each FILE the same model in ONNX, and MEMORIES has `{content}` lines. Both run on
one thread and take turns; the time is CPU time, tokenising included, loading the model not. It needs `onnxruntime`,
`tokenizers` and `numpy`.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy
import onnxruntime
import tokenizers

ROUNDS = 3
BATCH = 8


def with_pagu(binary: str, model: Path, texts: list[str]) -> float:
    with tempfile.TemporaryDirectory() as home:
        settings = {"PAGU_HOME": home, "PAGU_PROVIDER": "none", "PAGU_EMBEDDER": str(model), "PAGU_LOCAL_THREADS": "1"}

        def embed(some: list[str]) -> float:
            lines = "".join(json.dumps({"content": text}) + "\n" for text in some)
            subprocess.check_output([binary, "memory", "import", "-"], input=lines, env=settings, text=True)
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.check_output([binary, "memory", "embed"], env=settings)
            return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)

        embed(["The first run also embeds pagu's own reference texts."])
        loading = embed(["One more."])
        return embed(texts) - loading


def with_onnx(file: Path, model: Path, texts: list[str]) -> float:
    """In batches of like length, which is the kindest to it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    tokenizer = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json"))
    tokenizer.enable_truncation(json.loads((model / "sentence_bert_config.json").read_text())["max_seq_length"])
    tokenizer.no_padding()
    started = time.process_time()
    encoded = sorted((tokenizer.encode(text).ids for text in texts), key=len)
    for first in range(0, len(encoded), BATCH):
        batch = encoded[first : first + BATCH]
        ids = numpy.array([tokens + [0] * (len(batch[-1]) - len(tokens)) for tokens in batch])
        session.run(None, {"input_ids": ids, "attention_mask": (ids > 0).astype("int64"), "token_type_ids": 0 * ids})
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memories", type=Path)
    parser.add_argument("--pagu", required=True, type=os.path.abspath)
    parser.add_argument("--model", required=True, type=Path)
    parser.add_argument("--onnx", required=True, type=Path, nargs="+")
    options = parser.parse_args()
    texts = [json.loads(line)["content"] for line in options.memories.read_text().splitlines()]
    seconds: dict[str, list[float]] = {}
    for _ in range(ROUNDS):
        seconds.setdefault("pagu", []).append(with_pagu(options.pagu, options.model, texts))
        for file in options.onnx:
            seconds.setdefault(file.name, []).append(with_onnx(file, options.model, texts))
    for name, each in seconds.items():
        print(f"{name}: {len(texts) / statistics.median(each):.0f} texts a CPU second")


if __name__ == "__main__":
    main()
