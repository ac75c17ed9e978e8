# The library and the command build with no optional feature, and the offline example runs.

cargo check --quiet --package pagu --no-default-features
if cargo tree --package pagu --no-default-features --edges normal | grep -E ' (axum|tokenizers|pdf-extract|rmcp) v'; then
  echo "the bare library must not depend on these" >&2
  exit 1
fi
PAGU_PROVIDER=none target/debug/examples/offline
