#!/usr/bin/env bash
set -euo pipefail
bash .ci/debian fish mandoc xz-utils zsh
