"""Parts of compare.py: pagu's decoder beside llama.cpp, on the same GGUF file and all cores.

Each run is a process of its own. llama.cpp's figures are those of the faster of its two kinds of attention.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from measure import CACHE, in_turns, row

DECODED = 64
THREADS = os.cpu_count() or 1
VOCABULARY = 151_936


def write_model(path: Path) -> None:
    """Qwen3-1.7B's shape in Q4_K_M, with random weights."""
    import gguf
    import numpy as np

    layers, width, inner, heads = 28, 2048, 6144, 16
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "qwen3", use_temp_file=True)
    writer.add_block_count(layers)
    writer.add_context_length(32_768)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_head_count(heads)
    writer.add_head_count_kv(8)
    writer.add_key_length(128)
    writer.add_value_length(128)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_rope_freq_base(1e6)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(VOCABULARY)

    def matrix(name: str, rows: int, columns: int, six_bits: bool = False) -> None:
        kind = gguf.GGMLQuantizationType.Q6_K if six_bits else gguf.GGMLQuantizationType.Q4_K
        blocks = random.integers(0, 256, (rows, columns // 256, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
        if six_bits:
            blocks[..., -2:] = np.array([2e-5], np.float16).view(np.uint8)
        else:
            blocks[..., :4] = np.array([1e-4, 7.5e-4], np.float16).view(np.uint8)
        writer.add_tensor(f"{name}.weight", blocks.reshape(rows, -1), raw_dtype=kind)

    def norm(name: str, length: int) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(length, np.float32))

    matrix("token_embd", VOCABULARY, width, six_bits=True)
    norm("output_norm", width)
    for layer in range(layers):
        # Q4_K_M spends six bits on two matrices of the outer layers and of every third between them.
        more = layer < layers // 8 or layer >= 7 * layers // 8 or (layer - layers // 8) % 3 == 2
        for name, length in [("attn_norm", width), ("ffn_norm", width), ("attn_q_norm", 128), ("attn_k_norm", 128)]:
            norm(f"blk.{layer}.{name}", length)
        matrix(f"blk.{layer}.attn_q", heads * 128, width)
        matrix(f"blk.{layer}.attn_k", 1024, width)
        matrix(f"blk.{layer}.attn_v", 1024, width, more)
        matrix(f"blk.{layer}.attn_output", width, heads * 128)
        matrix(f"blk.{layer}.ffn_gate", inner, width)
        matrix(f"blk.{layer}.ffn_up", inner, width)
        matrix(f"blk.{layer}.ffn_down", width, inner, more)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def time_llama_cpp(flash_attention: bool, path: str, prompt: list[int]) -> None:
    """Prints what the `speed` example prints."""
    import llama_cpp as llama
    import numpy as np

    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(path.encode(), llama.llama_model_default_params())
    words = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
    settings = llama.llama_context_default_params()
    settings.n_ctx, settings.n_batch = len(prompt) + DECODED, len(prompt)
    settings.n_threads = settings.n_threads_batch = THREADS
    settings.flash_attn_type = int(flash_attention)
    context = llama.llama_init_from_model(model, settings)

    def read(tokens: list[int]) -> int:
        batch = (llama.llama_token * len(tokens))(*tokens)
        if llama.llama_decode(context, llama.llama_batch_get_one(batch, len(tokens))) != 0:
            sys.exit("llama.cpp failed to decode")
        return int(np.ctypeslib.as_array(llama.llama_get_logits_ith(context, -1), [words]).argmax())

    # Its weights are mapped, so a first pass brings them in before the clock starts.
    read([0])
    llama.llama_memory_clear(llama.llama_get_memory(context), True)
    started = time.perf_counter()
    reply = [read(prompt)]
    prefilled = time.perf_counter()
    for _ in range(DECODED):
        reply.append(read(reply[-1:]))
    print(json.dumps({"prefill": prefilled - started, "decode": time.perf_counter() - prefilled, "reply": reply[:-1]}))


def compare(pagu: str, name: str, model: Path, prompt: list[int], quotes: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        tokens, peak = Path(folder, "prompt"), Path(folder, "peak")
        tokens.write_text(json.dumps(prompt))

        def run(*command: object) -> dict[str, Any]:
            words = map(str, ["time", "--format=%M", f"--output={peak}", *command, tokens])
            return json.loads(subprocess.run([*words], check=True, capture_output=True).stdout) | {
                "peak": int(peak.read_text()) / 1024
            }

        ours, *theirs = in_turns(
            partial(run, Path(pagu).with_name("examples") / "speed", model, THREADS, DECODED),
            *(partial(run, sys.executable, __file__, "llama.cpp", flash, model) for flash in (0, 1)),
        )

    def show(work: str, own: str, peer: str, unit: str, factor: float) -> None:
        best = min(([run[peer] * factor for run in runs] for runs in theirs), key=statistics.median)
        row(f"{name}, {work}", [run[own] * factor for run in ours], unit, "llama.cpp", best)

    show(f"a token of a prompt of {len(prompt)}", "prefill", "prefill", "ms", 1e3 / len(prompt))
    show("a token of the reply, with no guesses", "decode", "decode", "ms", 1e3 / DECODED)
    if quotes:
        show("the same with guesses", "guessing", "decode", "ms", 1e3 / DECODED)
        same = os.path.commonprefix([ours[0]["reply"], theirs[0][0]["reply"]])
        print(f"  The first {len(same)} of its {DECODED} tokens are also llama.cpp's")
    show("peak memory", "peak", "peak", "MiB", 1)


def made(name: str, *command: object) -> Path:
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, *map(str, command), f"{path}.part"], check=True)
        Path(f"{path}.part").rename(path)
    return path


def qwen3(pagu: str) -> None:
    compare(pagu, "Qwen3-1.7B's shape", made("qwen3-1.7B.gguf", __file__, "write"), [*range(512)], quotes=False)


def smollm2(pagu: str) -> None:
    from llama_cpp import Llama

    maker = Path(__file__).parent.parent / ".ci/make_gguf.py"
    model = made("SmolLM2-1.7B-Instruct.gguf", maker, "HuggingFaceTB/SmolLM2-1.7B-Instruct")
    page = subprocess.check_output([pagu, "read", "/usr/share/doc/postgresql-doc-15/html/wal-intro.html"], text=True)
    task = "Quote, word for word, the three sentences above that best explain why WAL needs fewer disk writes."
    text = f"<|im_start|>user\n{page}\n{task}<|im_end|>\n<|im_start|>assistant\n"
    prompt = Llama(str(model), vocab_only=True, verbose=False).tokenize(text.encode(), special=True)
    compare(pagu, "SmolLM2-1.7B", model, prompt, quotes=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", file]:
            write_model(Path(file))
        case ["llama.cpp", flash, file, tokens_file]:
            time_llama_cpp(flash == "1", file, json.loads(Path(tokens_file).read_text()))
