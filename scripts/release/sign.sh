#!/usr/bin/env bash
# Signs a macOS binary, and fails unless the signature verifies and the binary starts.
# CERTIFICATE is a Developer ID's .p12 file in base64. Without it the signature is ad hoc.
set -euo pipefail
binary=$1
identity=-

if [ -n "${CERTIFICATE:-}" ]; then
  scratch=$(mktemp -d)
  keychain=$scratch/signing.keychain-db
  password=$(uuidgen)
  trap 'security delete-keychain "$keychain"; rm -rf "$scratch"' EXIT
  base64 --decode <<<"$CERTIFICATE" >"$scratch/identity.p12"
  security create-keychain -p "$password" "$keychain"
  security list-keychains -d user -s "$keychain"
  security import "$scratch/identity.p12" -k "$keychain" -P "$CERTIFICATE_PASSWORD" -T /usr/bin/codesign
  security set-key-partition-list -S apple-tool:,apple: -s -k "$password" "$keychain" >/dev/null
  identity="Developer ID Application"
fi

codesign --force --sign "$identity" "$binary"
codesign --verify --strict --verbose "$binary"
"$binary" --version
