# shellcheck shell=bash
# The official Standard Webhooks package, which checks pagu's signatures and makes those that pagu checks.

pip install -q standardwebhooks==1.4.2
export PAGU_TEST_WEBHOOKS_PYTHON="$CACHE/venv/bin/python"
