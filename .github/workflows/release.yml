name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  archive:
    name: ${{ matrix.target }} ${{ matrix.flags }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          # A static binary runs with either C library.
          - os: ubuntu-24.04
            target: x86_64-unknown-linux-musl
            wheel: manylinux_2_17_x86_64.musllinux_1_1_x86_64
          - os: ubuntu-24.04-arm
            target: aarch64-unknown-linux-musl
            wheel: manylinux_2_17_aarch64.musllinux_1_1_aarch64
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, flags: --small }
          # ARMv6: every Raspberry Pi, the Zero included.
          - { os: ubuntu-24.04, target: arm-unknown-linux-musleabihf, flags: --small --runner qemu-arm-static }
          - { os: macos-15, target: aarch64-apple-darwin, wheel: macosx_11_0_arm64 }
          - { os: macos-15-intel, target: x86_64-apple-darwin, wheel: macosx_10_12_x86_64 }
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
      FLAGS: ${{ matrix.flags }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - name: Install a C compiler for static binaries, and an emulator
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes qemu-user-static
          python3 -m venv "$RUNNER_TEMP/zig"
          "$RUNNER_TEMP/zig/bin/pip" install cargo-zigbuild==0.24.0
          echo "$RUNNER_TEMP/zig/bin" >>"$GITHUB_PATH"
          echo BUILD=zigbuild >>"$GITHUB_ENV"
      - name: Build the archive
        run: |
          # shellcheck disable=SC2086
          scripts/archive.sh --target "$TARGET" $FLAGS --out dist
      - name: Check that it is static
        if: runner.os == 'Linux'
        run: file target/"$TARGET"/*/pagu | grep -E 'statically linked|static-pie linked'
      - name: Put the same binary in a wheel, and install that
        if: matrix.wheel
        env:
          WHEEL_BINARY: ${{ github.workspace }}/target/${{ matrix.target }}/dist/pagu
          WHEEL_PLATFORM: ${{ matrix.wheel }}
        run: |
          python3 -m venv "$RUNNER_TEMP/wheel"
          "$RUNNER_TEMP/wheel/bin/pip" wheel --no-deps --wheel-dir dist ./python
          "$RUNNER_TEMP/wheel/bin/pip" install dist/*.whl
          "$RUNNER_TEMP/wheel/bin/pagu" --version
      - uses: actions/upload-artifact@v5
        with:
          name: archive-${{ strategy.job-index }}
          path: dist/
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        # The pattern matches nothing, and the step fails, if the tag is not the version in Cargo.toml.
        run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/pagu-"${GITHUB_REF_NAME#v}"-*
