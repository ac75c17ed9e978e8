"""Times pagu's decoder beside llama.cpp on a Qwen3-shaped Q4_K_M file with random weights.

    pip install gguf numpy && pip install --no-binary llama-cpp-python llama-cpp-python
    cargo build --release -p pagu-local --example speed
    python bench/local.py [--shape 1.7B] [--rounds 3]

Each run is a process of its own, and the engines take turns, so that both meet the same load.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

# Layers, width, inner width, heads. All have 8 heads of keys, each 128 wide.
SHAPES = {"0.6B": (28, 1024, 3072, 16), "1.7B": (28, 2048, 6144, 16), "4B": (36, 2560, 9728, 32)}
VOCABULARY = 151_936


def write_model(path: Path, shape: str) -> None:
    import gguf
    import numpy as np

    layers, width, inner, heads = SHAPES[shape]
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


def time_llama_cpp(flash_attention: bool, path: str, threads: int, prompt: int, decoded: int) -> None:
    """Prints what the `speed` example prints."""
    import llama_cpp as llama

    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(path.encode(), llama.llama_model_default_params())
    settings = llama.llama_context_default_params()
    settings.n_ctx, settings.n_batch = prompt + decoded, prompt
    settings.n_threads = settings.n_threads_batch = threads
    settings.flash_attn_type = int(flash_attention)
    context = llama.llama_init_from_model(model, settings)

    def read(tokens: range) -> None:
        batch = (llama.llama_token * len(tokens))(*tokens)
        if llama.llama_decode(context, llama.llama_batch_get_one(batch, len(tokens))) != 0:
            sys.exit("llama.cpp failed to decode")
        llama.llama_synchronize(context)

    def timed(work: Callable[[], None]) -> dict[str, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}

    def decode() -> None:
        for token in range(decoded):
            read(range(token, token + 1))

    # Its weights are mapped, so a first pass brings them in before the clock starts.
    read(range(1))
    llama.llama_memory_clear(llama.llama_get_memory(context), True)
    print(json.dumps({"prefill": timed(lambda: read(range(prompt))), "decode": timed(decode)}))


def measure(command: list[str], prompt: int, decoded: int) -> list[float]:
    """Prefill and decoding, each a second and a CPU-second, then peak gigabytes."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=log).pid, 0)
        output.seek(0)
        log.seek(0)
        if status != 0:
            sys.exit(f"{' '.join(command)} failed:\n{log.read()[-2000:]}")
        times = json.load(output)
    phases = [("prefill", prompt), ("decode", decoded)]
    speeds = [tokens / times[phase][clock] for phase, tokens in phases for clock in ("wall", "cpu")]
    return [*speeds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shape", choices=SHAPES, default="1.7B")
    parser.add_argument("--speed", default="target/release/examples/speed", help="pagu's side of the benchmark")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--prompt", type=int, default=2048)
    parser.add_argument("--decoded", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    path = Path(tempfile.gettempdir(), f"pagu-bench-qwen3-{options.shape}.gguf")
    if not path.exists():
        # In a child, because later children would inherit this process's peak memory.
        subprocess.run([sys.executable, __file__, "write", f"{path}.part", options.shape], check=True)
        Path(f"{path}.part").rename(path)
    engines = {
        "pagu": [options.speed],
        "llama.cpp, flash attention": [sys.executable, __file__, "llama.cpp", "1"],
        "llama.cpp, plain attention": [sys.executable, __file__, "llama.cpp", "0"],
    }
    arguments = [str(path), str(options.threads), str(options.prompt), str(options.decoded)]
    runs: dict[str, list[list[float]]] = {name: [] for name in engines}
    for _ in range(options.rounds):
        for name, command in engines.items():
            runs[name].append(measure(command + arguments, options.prompt, options.decoded))

    table = {name: [statistics.median(column) for column in zip(*rows, strict=True)] for name, rows in runs.items()}
    ours, *theirs = table.values()
    *speeds, memory = zip(*theirs, strict=True)
    best = [*map(max, speeds), min(memory)]
    table["pagu ÷ llama.cpp's best"] = [own / other for own, other in zip(ours, best, strict=True)]
    print("| Engine | Prefill, tokens/s | a CPU-second | Decoding, tokens/s | a CPU-second | Peak GB |")
    print("|---|---|---|---|---|---|")
    for name, row in table.items():
        print(f"| {name} | " + " | ".join(f"{figure:.3g}" for figure in row) + " |")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", file, size]:
            write_model(Path(file), size)
        case ["llama.cpp", flash, file, *numbers]:
            time_llama_cpp(flash == "1", file, *map(int, numbers))
        case _:
            main()
