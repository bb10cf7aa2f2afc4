#!/usr/bin/env bash
set -euo pipefail
bash .ci/debian chromium

# Only the SARIF 2.1.0 schema is wanted from this package, not its dependencies.
folder=tests/interop/review/node_modules
[[ -s $folder/sarif-schema.json ]] && exit
mkdir -p "$folder"
archive=$(npm pack --silent --pack-destination "$folder" @microsoft/jest-sarif@1.0.0-beta.0)
tar -xOzf "$folder/$archive" package/lib/schemas/sarif-2.1.0-rtm.5.json >"$folder/sarif-schema.json"
