# shellcheck shell=bash
# Real model servers, small models for them, and the vendors' SDKs, whose types check our requests.

pip install -q gguf==0.19.0 numpy==2.4.6 huggingface_hub==2.8.0 \
  openai==3.76.1 anthropic==2.25.0 google-genai==3.12.0 ollama==0.6.5
export PAGU_TEST_SDK_PYTHON="$CACHE/venv/bin/python"

export PAGU_TEST_GGUF="$CACHE/gguf/SmolLM2-360M-Instruct.gguf"
export PAGU_TEST_EMBEDDER_GGUF="$CACHE/gguf/all-MiniLM-L6-v2.gguf"
export PAGU_TEST_RERANKER_GGUF="$CACHE/gguf/ms-marco-MiniLM-L6-v2.gguf"
mkdir -p "$CACHE/gguf"
[ -f "$PAGU_TEST_GGUF" ] || python .ci/make_gguf.py HuggingFaceTB/SmolLM2-360M-Instruct "$PAGU_TEST_GGUF"
[ -f "$PAGU_TEST_EMBEDDER_GGUF" ] || python .ci/make_gguf.py sentence-transformers/all-MiniLM-L6-v2 "$PAGU_TEST_EMBEDDER_GGUF"
[ -f "$PAGU_TEST_RERANKER_GGUF" ] || python .ci/make_gguf.py cross-encoder/ms-marco-MiniLM-L6-v2 "$PAGU_TEST_RERANKER_GGUF"

export PAGU_TEST_LLAMA_SERVER="$CACHE/llama/bin/llama-server"
[ -x "$PAGU_TEST_LLAMA_SERVER" ] || conda_install "$CACHE/llama" 'llama.cpp=9222=cpu*'
export PAGU_TEST_OLLAMA="$CACHE/ollama/bin/ollama"
[ -x "$PAGU_TEST_OLLAMA" ] || conda_install "$CACHE/ollama" 'ollama=0.24.0=cpu*'
