#!/usr/bin/env bash
# BART gives the same files on 1, 2 and 3 ranks with the reward on. Its own defaults reach the run,
# also when that resumes after its first model is gone.
set -euo pipefail
source trainer/tests/test_helpers.sh

model=$TEST_TMPDIR/model corpus=$TEST_TMPDIR/corpus.jsonl
cp -rL models/summarization/testdata/bart "$model"
head -n 20 trainer/demo/summaries/train.jsonl >"$corpus"
train=(trainer/train "--model=$model" "--train=$corpus" "--dev=$corpus" --micro_batches=5 --micro_batch_tokens=200
  --max_steps=6 --warmup_steps=1 --rl_weight=0.9 --rl_samples=2 --num_beams=2 --max_new_tokens=16 --device=cpu)

for ranks in 1 2; do "${train[@]}" --nproc=$ranks --out="$TEST_TMPDIR/$ranks" >/dev/null; done
grep -qx -- --learning_rate=5e-05 "$TEST_TMPDIR/1/flags.txt" || fail "the family's default is not used"
"${train[@]}" --learning_rate=0.001 --out="$TEST_TMPDIR/given" >/dev/null
grep -qx -- --learning_rate=0.001 "$TEST_TMPDIR/given/flags.txt" || fail "the user's value is not used"

"${train[@]}" --nproc=3 --out="$TEST_TMPDIR/3" --stop_after_steps=2 >/dev/null
chmod -R u+w "$model" && rm -r "$model"
says "Resuming from" "${train[@]}" --nproc=3 --out="$TEST_TMPDIR/3" --recompute_activations
for ranks in 2 3; do
  for part in final best checkpoints/step-6; do diff -r "$TEST_TMPDIR"/{1,$ranks}/$part; done
done
