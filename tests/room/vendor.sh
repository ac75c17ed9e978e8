#!/usr/bin/env bash
# Copies the page's few libraries, at the versions in package.json, into the given folder (web/vendor).
set -euo pipefail
to=${1:-web/vendor}
mkdir -p "$to"

# A browser cannot resolve a package's name, and the source maps stay behind.
module() {
    {
        echo '// @ts-nocheck'
        sed -e 's|from"preact"|from"./preact.js"|' -e '/^\/\/# sourceMappingURL/d' "node_modules/$1"
    } >"$to/$2"
}

module preact/dist/preact.mjs preact.js
module preact/hooks/dist/hooks.mjs preact-hooks.js
module htm/dist/htm.mjs htm.js
module marked/lib/marked.esm.js marked.js
cp node_modules/@fontsource-variable/nunito/files/nunito-latin-wght-normal.woff2 "$to/nunito.woff2"
for package in preact htm marked @fontsource-variable/nunito; do
    cp "node_modules/$package/LICENSE" "$to/${package##*/}.LICENSE"
done
