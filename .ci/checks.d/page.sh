#!/usr/bin/env bash
# The page: lint, types, that its libraries are the pinned ones, and the browser tests.
set -euo pipefail
npm run --silent lint
fresh=$(mktemp -d)
trap 'rm -r "$fresh"' EXIT
bash tests/room/vendor.sh "$fresh"
diff -r "$fresh" web/vendor
npm test --silent
