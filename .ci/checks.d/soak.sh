#!/usr/bin/env bash
# A short life with kills and provider faults. bench/README.md has the long one.
set -euo pipefail
python3 bench/soak.py --pagu target/debug/pagu --cycles 1000
