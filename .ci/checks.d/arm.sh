# The NEON kernels give the same bits as those for x86, on a processor with the dot product instruction and one without.

export PATH=$CACHE/rust-arm/bin:$PATH CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
for processor in cortex-a76 cortex-a72; do
  CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -cpu $processor -L /usr/aarch64-linux-gnu" \
    cargo test --quiet --locked --ignore-rust-version --package pagu-math \
    --target aarch64-unknown-linux-gnu --target-dir target/arm
done
