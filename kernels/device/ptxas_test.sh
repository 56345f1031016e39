#!/usr/bin/env bash
# NVIDIA's assembler accepts our kernels for each generation of GPUs that it knows, and keeps all
# their values in registers.
#
#   ptxas_test.sh PTXAS PTX
set -euo pipefail

for gpu in sm_75 sm_80 sm_90 sm_100 sm_120; do
  "$1" --gpu-name "$gpu" --warn-on-spills --warn-on-local-memory-usage --warning-as-error \
    --output-file "$TEST_TMPDIR/$gpu.cubin" "$2"
  echo "$gpu: $(wc -c <"$TEST_TMPDIR/$gpu.cubin") bytes"
done
