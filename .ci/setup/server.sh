#!/usr/bin/env bash
set -euo pipefail
bash .ci/debian postgresql util-linux
