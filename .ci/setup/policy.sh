#!/usr/bin/env bash
set -euo pipefail
# The sandbox's fallback for kernels without Landlock.
bash .ci/debian bubblewrap
