# The sandbox, which has the code that only macOS compiles, type-checks for macOS. Nothing is linked or run.

target=aarch64-apple-darwin
# ring's C needs Apple's SDK, and a type check does not need ring's C.
ring=$(cargo pkgid ring | sed 's/.*@//; s/\./_/g')
PATH=$CACHE/rust-macos/bin:$PATH cargo check --quiet --locked --package pagu-sandbox --target "$target" \
  --target-dir target/macos --config 'profile.dev.package."*".opt-level=0' \
  --config "target.$target.ring_core_${ring}_.skipped='yes'"
