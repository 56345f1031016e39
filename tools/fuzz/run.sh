#!/usr/bin/env bash
# Builds the fuzzers with ASan and UBSan and runs each, as many at once as there are cores. An input
# that fails is kept in the working folder.
#
#   tools/fuzz/run.sh [SECONDS [FUZZER...]]
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
seconds=${1:-600}
names=("${@:2}")
((${#names[@]})) || names=(audio manifests tables safetensors checkpoints configs)

# In memory if possible, as each input becomes files.
work=$(mktemp -d -p /dev/shm || mktemp -d)
trap 'rm -rf "$work"' EXIT
export TMPDIR=$work

(
  cd "$root"
  TMPDIR=/tmp tools/bazel build --config=fuzz "${names[@]/#///tools/fuzz:}"
  for name in "${names[@]}"; do ln -s "$(readlink -f "bazel-bin/tools/fuzz/$name")" "$work/$name.fuzzer"; done
)
"$root/tools/fuzz/seeds.sh" "$work"
export LOCKSTEP_CACHE=$work/cache

fuzz() {
  local log=$work/$1.log
  if "$work/$1.fuzzer" "$work/$1" -max_total_time="$seconds" -timeout=20 -rss_limit_mb=2048 \
    -max_len=16384 -artifact_prefix="$1-" </dev/null >"$log" 2>&1; then
    echo "$1: $(tail -n 1 "$log"), $(grep -ao 'cov: [0-9]*' "$log" | tail -n 1)"
  else
    tail -n 60 "$log"
    return 1
  fi
}
export -f fuzz
export work seconds
# shellcheck disable=SC2016
printf '%s\n' "${names[@]}" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz "$0"'
