#!/usr/bin/env bash
set -euo pipefail
bash .ci/debian git iproute2 strace
