#!/usr/bin/env bash
set -euo pipefail
bash .ci/debian curl
bash .ci/npm tests/interop/node tests/interop/mcp
