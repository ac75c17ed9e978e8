#!/usr/bin/env bash
# Makes a release archive: the binary, its man pages and completions, the docs and the licences.
set -euo pipefail

usage() {
  cat >&2 <<'END'
usage: scripts/archive.sh [OPTION]...
  --target TRIPLE  build for this system, not for this machine
  --small          the small build, with no room and no local models
  --binary FILE    pack this binary, and build nothing
  --runner PROGRAM what runs a binary for another processor, such as qemu-arm-static
  --out DIR        where the archive goes [default: target/archives]
BUILD names the cargo command that builds, such as zigbuild [default: build].
END
  exit 2
}

root=$(cd "$(dirname "$0")/.." && pwd)
target='' small='' binary='' runner='' out=$root/target/archives
while [ $# -gt 0 ]; do
  case $1 in
    --small) small=-small ;;
    --target | --binary | --runner | --out)
      [ $# -ge 2 ] || usage
      printf -v "${1#--}" %s "$2"
      shift
      ;;
    *) usage ;;
  esac
  shift
done

if [ -z "$binary" ]; then
  profile=dist
  build=(cargo "${BUILD:-build}" --locked --package pagu)
  [ -z "$small" ] || { profile=small && build+=(--no-default-features); }
  [ -z "$target" ] || build+=(--target "$target")
  (cd "$root" && "${build[@]}" --profile "$profile")
  binary=$(cd "$root" && cd "${CARGO_TARGET_DIR:-target}" && pwd)/$target/$profile/pagu
fi
[ -x "$binary" ] || { echo "$binary is not a program. Build it, or leave out --binary" >&2 && exit 1; }

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp "$binary" "$stage/pagu"
pagu() { ${runner:+"$runner"} "$stage/pagu" "$@"; }
version=$(pagu --version) || { echo "this machine cannot run the binary. Name an emulator with --runner" >&2 && exit 1; }
name=pagu-${version#pagu }-${target:-$(rustc --print host-tuple)}$small

# The layout of ~/.local and /usr/local, so that unpacking there installs it.
share=$stage/$name/share
mkdir -p "$stage/$name/bin" "$share"/{doc/pagu,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
pagu manual --man "$share/man/man1"
pagu completions bash >"$share/bash-completion/completions/pagu"
pagu completions zsh >"$share/zsh/site-functions/_pagu"
pagu completions fish >"$share/fish/vendor_completions.d/pagu.fish"
mv "$stage/pagu" "$stage/$name/bin/"
cp -R "$root"/{README.md,CHANGELOG.md,ARCHITECTURE.md,CONTRIBUTING.md,LICENSE-*,docs} \
  "$root"/web/vendor/*.LICENSE "$share/doc/pagu/"
mkdir "$share/doc/pagu/bench" && cp "$root/bench/README.md" "$share/doc/pagu/bench/"
chmod -R u=rwX,go=rX "$stage/$name"

mkdir -p "$out"
# The files belong to root, whoever packs them. GNU's tar and the one of macOS say so in different words.
owner=(--owner=0 --group=0)
[[ $(tar --version) != *bsdtar* ]] || owner=(--uid 0 --gid 0 --no-xattrs)
COPYFILE_DISABLE=1 tar -C "$stage" "${owner[@]}" --numeric-owner -czf "$stage/$name.tar.gz" "$name"
mv "$stage/$name.tar.gz" "$out/"
(cd "$out" && shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$out/$name.tar.gz"
