#!/usr/bin/env bash
set -euo pipefail
bash .ci/npm tests/interop/node tests/interop/agents
