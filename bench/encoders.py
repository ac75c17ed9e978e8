"""Parts of compare.py: the embedder beside ONNX Runtime, and the checker beside PyTorch.

Each side has the same model and texts, and one thread. The time is CPU time, tokenising included, loading not.
"""

import json
import os
import subprocess
import time
from pathlib import Path

from measure import CACHE, Scratch, in_turns, row
from mock import Mock

EMBEDDER, ONNX = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
CHECKER = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
BATCH = 8
SETTINGS = {"PAGU_LOCAL_THREADS": "1", "PAGU_MODELS_FOLDER": os.environ.get("PAGU_MODELS_FOLDER", str(CACHE))}


def sentences() -> list[str]:
    lines = (Path(__file__).parent / "claims/reworded.txt").read_text().splitlines()
    return [line.translate({ord("{"): "", ord("}"): "", ord("|"): " or "}) for line in lines if line[0] != "="]


def embedding(pagu: str) -> None:
    import numpy
    import onnxruntime
    import tokenizers
    from huggingface_hub import hf_hub_download, snapshot_download

    folder = snapshot_download(EMBEDDER, allow_patterns=["*.json", "model.safetensors"])
    # From one sentence to four, as memories are.
    lines = sentences()
    texts = [" ".join(lines[at : at + count]) for count in (1, 2, 4) for at in range(len(lines) - 3)]

    def ours() -> float:
        scratch = Scratch(Mock(), PAGU_EMBEDDER=folder, **SETTINGS)

        def embed(some: list[str]) -> float:
            scratch.run(pagu, "memory", "import", "-", given="".join(json.dumps({"content": it}) + "\n" for it in some))
            return scratch.cpu_ms(pagu, "memory", "embed")

        embed(["The first run also embeds pagu's own reference texts."])
        loading = embed(["One more."])
        return (embed(texts) - loading) / len(texts)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(ONNX, "onnx/model.onnx"), options)
    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.enable_truncation(256)
    tokenizer.no_padding()

    def theirs() -> float:
        """In batches of like length, which is the kindest to it."""
        started = time.process_time()
        encoded = sorted((tokenizer.encode(text).ids for text in texts), key=len)
        for first in range(0, len(encoded), BATCH):
            batch = encoded[first : first + BATCH]
            ids = numpy.array([tokens + [0] * (len(batch[-1]) - len(tokens)) for tokens in batch])
            session.run(None, {"input_ids": ids, "attention_mask": numpy.sign(ids), "token_type_ids": 0 * ids})
        return 1e3 * (time.process_time() - started) / len(texts)

    own, peer = in_turns(ours, theirs)
    row("Embedding a text, CPU", own, "ms", "ONNX Runtime", peer)


def checking(pagu: str) -> None:
    import torch
    import transformers

    lines = sentences()
    pairs = [(" ".join(lines[at : at + 4]), lines[at + at % 8]) for at in range(16)]
    chances: dict[str, list[float]] = {}

    def ours() -> float:
        variables = os.environ | Scratch(Mock(), **SETTINGS).variables
        judge = Path(pagu).with_name("examples") / "judge"
        judged = json.loads(subprocess.check_output([judge], input=json.dumps(pairs).encode(), env=variables))
        chances["ours"] = judged["chances"]
        return 1e3 * judged["seconds"] / len(pairs)

    torch.set_num_threads(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(CHECKER)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(CHECKER).float()

    def theirs() -> float:
        started, follows = time.process_time(), model.config.label2id["entailment"]
        with torch.inference_mode():
            logits = [model(**tokenizer(*pair, return_tensors="pt")).logits[0] for pair in pairs]
        chances["theirs"] = [float(it.softmax(0)[follows]) for it in logits]
        return 1e3 * (time.process_time() - started) / len(pairs)

    own, peer = in_turns(ours, theirs)
    if any(abs(a - b) > 0.1 for a, b in zip(*chances.values(), strict=True)):
        raise RuntimeError(f"the two disagree: {chances}")
    row("Judging a claim against a passage, CPU", own, "ms", "PyTorch", peer)
