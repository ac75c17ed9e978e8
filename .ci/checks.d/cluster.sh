# The default build and the tests have none of the cluster's libraries. A build that has passes the drill, on real servers.

libraries=$(cargo tree --workspace --edges normal,build,dev --prefix none)
if grep -E '^(temporalio-[a-z-]+|object_store|tonic) v' <<<"$libraries" ||
  target/debug/pagu worker --help 2>/dev/null; then
  echo "the default build must not contain the cluster" >&2
  exit 1
fi

# Later checks get the default binary back.
built=$(mktemp -d)
cp target/debug/pagu "$built/default"
trap 'mv "$built/default" target/debug/pagu; rm -r "$built"' EXIT
# The whole workspace and an example, so that every library is the one that `cargo test` built.
cargo build --quiet --workspace --features pagu/cluster --bin pagu --example offline
cargo clippy --quiet --workspace --features pagu/cluster --all-targets -- --deny warnings

export PATH="$CACHE/cluster/bin:$PATH"
python3 tests/cluster/slow_store.py target/debug/pagu
bench/failover --pagu target/debug/pagu
python3 tests/cluster/scenes.py target/debug/pagu
