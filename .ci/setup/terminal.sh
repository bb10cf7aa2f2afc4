#!/usr/bin/env bash
set -euo pipefail
bash .ci/debian tmux
