# The default build and the tests have none of the cluster's libraries. A build that has passes the drill, on real servers.

libraries=$(cargo tree --workspace --edges normal,build,dev --prefix none)
if grep -E '^(temporalio-[a-z-]+|object_store|tonic) v' <<<"$libraries" ||
  target/debug/pagu worker --help 2>/dev/null; then
  echo "the default build must not contain the cluster" >&2
  exit 1
fi

# These libraries change the features of most others, so all is built again: unoptimised, and without what is not needed.
# With clippy as the compiler, one pass both lints and builds.
RUSTC_WORKSPACE_WRAPPER=$(command -v clippy-driver) CLIPPY_ARGS=-Dwarnings cargo build --quiet --locked \
  --package pagu --package pagu-cluster --no-default-features --features pagu/cluster \
  --target-dir target/cluster --config 'profile.dev.package."*".opt-level=0'

export PATH="$CACHE/cluster/bin:$PATH"
pagu=target/cluster/debug/pagu
python3 tests/cluster/slow_store.py "$pagu"
bench/failover --pagu "$pagu"
python3 tests/cluster/scenes.py "$pagu"
