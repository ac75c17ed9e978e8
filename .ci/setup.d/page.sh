# shellcheck shell=bash
# The page's linters and browser tests. Playwright drives Debian's Chromium and downloads no browser of its own.
command -v chromium >/dev/null || apt_install chromium
npm ci --silent --no-audit --no-fund --ignore-scripts
