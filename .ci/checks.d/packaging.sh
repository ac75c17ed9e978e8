# The files for a release pass their linters, and an unpacked archive works from any folder.

shellcheck scripts/*.sh
hadolint Dockerfile
"$CACHE/lint/bin/docker-compose" config --quiet
"$CACHE/lint/bin/actionlint" .github/workflows/*.yml

prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT
# The tar of macOS is libarchive's.
mkdir "$prefix/bsd" && ln -s "$(command -v bsdtar)" "$prefix/bsd/tar"
for path in "$prefix/bsd:$PATH" "$PATH"; do
  archive=$(PATH=$path scripts/archive.sh --binary target/debug/pagu --out "$prefix")
  [ "$(tar --numeric-owner -tvzf "$archive" | cut -d ' ' -f 2 | sort -u)" = 0/0 ]
done
cd "$prefix" || exit
shasum --check "$archive.sha256"
tar -xzf "$archive" --strip-components=1
[ -s share/doc/pagu/CHANGELOG.md ]

bash -c 'source share/bash-completion/completions/pagu
  COMP_WORDS=(pagu service inst) COMP_CWORD=2 && _pagu pagu inst service && [ "${COMPREPLY[*]}" = install ]'
zsh -n share/zsh/site-functions/_pagu
warnings=$(groff -k -man -ww -z -Tutf8 share/man/man1/pagu*.1 2>&1)
[ -z "$warnings" ] || { echo "$warnings" >&2 && exit 1; }

export PAGU_HOME=$prefix/home PAGU_PROVIDER=none PAGU_EMBEDDER=none PAGU_CHECKER=none
bin/pagu hatch Coral --json
bin/pagu doctor
