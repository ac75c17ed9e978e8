#!/usr/bin/env bash
# A real model, in pagu's own process, does a few tasks through `pagu run`.
set -euo pipefail

PAGU_MODELS_FOLDER=$PAGU_TEST_MODELS python bench/tasks.py --pagu target/debug/pagu --verbose --least 3 \
  write-line read-code delete fetch
