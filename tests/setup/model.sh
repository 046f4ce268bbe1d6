#!/usr/bin/env bash
# The small language model that the tests run, into Hugging Face's cache.
cd "$(dirname "$0")/../.." || exit
.venv/bin/python - <<'PYTHON' || echo "note: the test model could not be downloaded; the tests that need it will say so"
from huggingface_hub import snapshot_download, try_to_load_from_cache

name = "HuggingFaceTB/SmolLM2-135M-Instruct"
if not all(isinstance(try_to_load_from_cache(name, file), str) for file in ("model.safetensors", "tokenizer.json")):
    snapshot_download(name, allow_patterns=["*.json", "*.safetensors", "*.txt"])
PYTHON
