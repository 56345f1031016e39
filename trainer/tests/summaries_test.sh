#!/usr/bin/env bash
# The reward alone teaches a toy task, and train, evaluate, predict and score agree on the result.
set -euo pipefail
source trainer/tests/test_helpers.sh

work=$(mktemp -d "${TEST_TMPDIR:-/tmp}/summaries.XXXXXX")
trap 'rm -rf "$work"' EXIT

# The first value of the key $1 in the JSON on standard input.
value() { grep -m 1 -o "\"$1\": *[^,}]*" | sed 's/.*: *//'; }

corpus=$work/corpus.csv
echo "document,summary" >"$corpus"
for _ in {1..32}; do echo "red green blue grey,green"; done >>"$corpus"

trainer/train --model=t5-tiny --model_options=d_model=16,d_kv=8,d_ff=32,num_heads=2 --train="$corpus" \
  --out="$work/run" --rl_weight=1 --rl_samples=4 --rl_baseline=leave_one_out --max_new_tokens=3 \
  --micro_batches=1 --max_steps=60 --warmup_steps=5 --learning_rate=0.01 --log_every=1 --device=cpu
first=$(head -n 1 "$work/run/metrics.jsonl" | value sample_reward)
last=$(tail -n 1 "$work/run/metrics.jsonl" | value sample_reward)
[[ $first == 0.[01]* && ($last == 0.[5-9]* || $last == 1.0) ]] || fail "the reward went from $first to $last"
for key in loss ml_loss rl_loss grad_norm greedy_reward sample_log_prob sample_length; do
  [[ -n $(value "$key" <"$work/run/metrics.jsonl") ]] || fail "$key is not logged"
done

refuses "is a run's folder" eval/evaluate --model="$work/run" --data="$corpus"
echo '{"document": "red", "summary": "red"}' >"$work/one.jsonl"
refuses "only a summarizer" trainer/train --train="$work/one.jsonl" --out="$work/speech"
short=(trainer/train --model=t5-tiny --train="$corpus" --out="$work/short" --max_steps=3 --device=cpu)
says "about 3 steps, and ends within its --warmup_steps" "${short[@]}"
says "no steps left" "${short[@]}"
says "--rl_samples does nothing without --rl_weight" "${short[@]}" --dry_run --rl_samples=2 --out="$work/other"
cp "$corpus" "$work/accents.csv"
echo "red,greñ" >>"$work/accents.csv"
says "cannot write 'ñ'" trainer/train --model="$work/run/final" --train="$work/accents.csv" --dry_run --device=cpu

model=--model=$work/run/final
eval/evaluate "$model" --data="$corpus" --out="$work/dev"
eval/predict "$model" --json "$corpus" >"$work/predicted.jsonl"
scored=$(eval/score --metric=rouge --json --bootstrap=0 --ref="$work/dev/hypotheses.jsonl" \
  --hyp="$work/predicted.jsonl" | value rougeL)
[[ $scored != 0.0 && $scored == "$(value rougeL <"$work/dev/scores.json")" ]] || fail "evaluate does not give $scored"
[[ $(echo "red green blue grey" | eval/predict "$model") == *green* ]] || fail "standard input is not summarized"
printf 'red\nblue\n' >"$work/lines.txt"
[[ $(eval/predict "$model" --each_line --sample --seed=1 "$work/lines.txt" | wc -l) == 2 ]] || fail "lines are not summarized"
echo '{"name": 1, "text": "red", "gist": "green"}' >"$work/named.jsonl"
echo '{"id": 1, "text": "green"}' >"$work/green.jsonl"
says "rouge1    100.00" eval/score --metric=rouge --ref="$work/named.jsonl" --hyp="$work/green.jsonl" --target_field=gist --id_field=name
echo PASSED
