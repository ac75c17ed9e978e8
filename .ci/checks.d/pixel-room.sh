#!/usr/bin/env bash
# The pure logic of the pixel room: paths, behaviour, shells and the shelf.
set -euo pipefail
node --test web/tests/room.test.js
