#!/usr/bin/env bash
# Installs the last commit as users do, from a tarball and from a git URL, and runs the command and the SDK.
# It needs the npm registry and compiles twice, so it is no part of npm test.
set -euo pipefail
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "$repository" clone
(cd clone && npm pack --pack-destination ..)
url="git+file://$scratch/clone"

for source in "$scratch"/strand-agent-*.tgz "$url"; do
  project=$(mktemp -d "$scratch/project.XXXXXX")
  cd "$project"
  echo '{}' >package.json
  npm install --no-audit --no-fund "$source"
  node_modules/.bin/agent --version
  test -f node_modules/strand-agent/dist/lib/types/sdk/index.d.ts
  # Starting a host finds the package's binary and checks it.
  env -i "$(command -v node)" --input-type=module --eval '
    const host = new (await import("strand-agent")).Host();
    await host.start();
    await host.close();'
  echo "ok: $source"
done

npm install --global --prefix "$scratch/global" --no-audit --no-fund "$scratch"/strand-agent-*.tgz
"$scratch/global/bin/agent" --version
