#!/usr/bin/env bash
# Builds the GPU kit, unpacks it into an empty folder, and runs every part of it on the CPU with an
# empty environment.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source trainer/tests/test_helpers.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

tools/bazel run //tools:gpu_kit -- --out="$work/kit.tar.gz"
python=$(tools/kit/install_pytorch.sh)
"$python" -B -m tools.kit.parts_test
mkdir "$work/empty folder"
cd "$work/empty folder"
tar -xzf ../kit.tar.gz
# The usual nine minutes suit a GPU's machine. Here the limit only ends a hang.
env -i "$python" lockstep/check --device=cpu --seconds=1800
if ldd lockstep/bin/* | grep -E "not found|prefixes/cpu-"; then
  fail "the kit lacks those libraries"
fi
