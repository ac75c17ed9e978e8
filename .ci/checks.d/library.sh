# The library builds without the server and local models, and its offline example runs.

cargo check --quiet --package pagu --lib --no-default-features
if cargo tree --package pagu --no-default-features --edges normal | grep -E ' (axum|candle-core) v'; then
  echo "the bare library must not depend on these" >&2
  exit 1
fi
PAGU_PROVIDER=none target/debug/examples/offline
