#!/usr/bin/env bash
# A stored checkpoint of each format version resumes to the dev loss of its unbroken run, and opens
# as a model.
set -euo pipefail

for stored in trainer/testdata/format-*; do
  out=$TEST_TMPDIR/${stored##*/}
  cp -rL "$stored" "$out"
  chmod -R u+w "$out"
  eval/evaluate --model "$out"/checkpoints/step-* --data="$(sed -n 's/^--dev=//p' "$stored/recipe.flags")" --device=cpu
  trainer/train --flagfile="$stored/recipe.flags" --out="$out" | tee "$out/log"
  grep -q "^Resuming from" "$out/log"
  # Not to the last bit, which depends on the processor.
  tail -n 1 "$out/metrics.jsonl" | grep -F "\"loss\":$(<"$stored/dev_loss.txt")"
done
