#!/usr/bin/env bash
# What the programs tell a user who has not read the manual.
set -euo pipefail
source trainer/tests/test_helpers.sh

work=$TEST_TMPDIR
demo=trainer/demo/summaries

help=$(trainer/train --model=models/asr/testdata/whisper --help)
[[ $help == *--join_clips* && $help != *--max_source_tokens* && $help != *ROUGE:* && $help != *--learning_rate=0.001$'\n'* ]] ||
  fail "the help does not fit Whisper"
says --max_source_tokens trainer/train --help --model=./no/such/model
says "that this model takes" eval/predict --help --model=models/asr/testdata/group
says "Lockstep 2." trainer/train --version
refuses "use --learning_rate" trainer/train --lr=0.1
refuses "use --micro_batch_examples" trainer/train --batch-size 8
refuses "use --eval_batch_tokens" eval/evaluate --batch_size=8
refuses "use --out" trainer/train --output_dir=x

for said in "ends within its --warmup_steps" "1 of the 2 ranks will idle" "GB of disk" "Each rank needs"; do
  says "$said" trainer/train --flagfile=trainer/testdata/tiny.flags --dry_run --max_steps=5 --micro_batches=1 --nproc=2
done

says "100 usable documents with 100 summaries, 0 problems" tools/check_data $demo/dev.jsonl
echo '{"document": "医院将在四月粉刷大桥。", "summary": "医院粉刷大桥"}' >"$work/chinese.jsonl"
says "1 usable documents" tools/check_data "$work/chinese.jsonl"
{ head -n 2 $demo/dev.jsonl && echo '{"document": "no summary"}' && head -n 1 $demo/dev.jsonl; } >"$work/test.jsonl"
for said in "test.jsonl:3: " "1 of the 3 records ('4') repeat" "the same document 3"; do
  refuses "$said" tools/check_data $demo/dev.jsonl "$work/test.jsonl"
done

# `score` repeats the figures of `evaluate`, or says how to.
eval/evaluate --model=models/summarization/testdata/relu --data=$demo/dev.jsonl --max_new_tokens=8 --norouge_stem --out="$work/dev" --device=cpu >/dev/null
says "\"data\": \"$demo/dev.jsonl\"" cat "$work/dev/scores.json"
says "stem=false references=best sentences=split" eval/score --hyp="$work/dev/hypotheses.jsonl"
says "add --rouge_sentences=split --rouge_stem=false" eval/score --hyp="$work/dev/hypotheses.jsonl" --metric=rouge
eval/evaluate --model=models/asr/testdata/whisper --data=trainer/testdata/clips.jsonl --nofallback --out="$work/clips" --device=cpu >/dev/null
says "$(grep -m 1 '"wer"' "$work/clips/scores.json" | tr -d ' ')" eval/score --json --hyp="$work/clips/hypotheses.jsonl"
eval/evaluate --model=models/asr/testdata/group --data=trainer/testdata/clips.jsonl --out="$work/upper" --device=cpu >/dev/null
says "Text normalization: upper" eval/score --hyp="$work/upper/hypotheses.jsonl" --ref=trainer/testdata/clips.jsonl
echo PASSED
