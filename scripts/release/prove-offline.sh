#!/usr/bin/env bash
# Follows docs/offline.md in a root that holds only the binary, a shell, llama-server, their libraries and a model:
# with only loopback, as an ordinary user, with a read-only home and a no-exec /tmp. Needs root, and busybox-static.
# Usage: prove-offline.sh LLAMA_FOLDER MODEL.gguf [TASK], where the folder has bin/llama-server and lib/
set -euo pipefail
if [ $$ -ne 1 ]; then
  ROOT=$(mktemp -d)
  trap 'rmdir "$ROOT"' EXIT
  ROOT=$ROOT unshare --mount --net --pid --fork --kill-child bash "$0" "$@"
  exit
fi
agent=$(dirname "$0")/../../dist/agent
task=${3:-Use the write tool to create the file hello.txt with the content hi}

ip link set lo up
mount -t tmpfs -o mode=755 root "$ROOT"
mkdir -p "$ROOT"/{bin,dev,proc,tmp,work,home/user,media/stick/llama/lib}
place() { mkdir -p "$(dirname "$ROOT$2")" && touch "$ROOT$2" && mount --bind "$1" "$ROOT$2"; }
place "$agent" /media/stick/agent
place "$1/bin/llama-server" /media/stick/llama/bin/llama-server
mount --bind "$1/lib" "$ROOT/media/stick/llama/lib"
place "$2" /media/stick/model.gguf
place "$(command -v busybox)" /bin/sh
for device in null urandom; do place /dev/$device /dev/$device; done
for library in $(ldd "$agent" "$1/bin/llama-server" | grep -oE ' /(usr/)?lib[^ ]*|/lib64/[^ ]*' | sort -u); do
  place "$library" "$library"
done
mount -t proc proc "$ROOT/proc"
mount -t tmpfs -o noexec tmp "$ROOT/tmp"
mount -t tmpfs -o ro home "$ROOT/home/user"
chown 1000:1000 "$ROOT/work"

env -i HOME=/home/user PATH=/media/stick:/bin TASK="$task" "$(command -v chroot)" --userspec=1000:1000 "$ROOT" /bin/sh -eu <<'INSIDE'
/media/stick/llama/bin/llama-server -m /media/stick/model.gguf -c 8192 --temp 0 >/tmp/server.log 2>&1 </dev/null &
export AGENT_DATA_DIR=/work/state
mkdir /work/project && cd /work/project
until grep -q 'listening on' /tmp/server.log; do kill -0 $! || { cat /tmp/server.log; exit 1; }; sleep 1; done
agent doctor </dev/null
agent run --mode free --max-steps 6 "$TASK" </dev/null | grep -v '"delta"'
agent sessions
test -n "$(ls)"
agent undo
test -z "$(ls)"
echo "The task changed the project, and undo took it back."
INSIDE
