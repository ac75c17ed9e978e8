# shellcheck shell=bash
# The tests of real models download them here with pagu's own downloader, once.

export PAGU_TEST_MODELS="$CACHE/models"
mkdir -p "$PAGU_TEST_MODELS"
