#!/usr/bin/env bash
# Extending a run, repeating it from its records, branching from it, and comparing the results.
set -euo pipefail
source trainer/tests/test_helpers.sh

work=$TEST_TMPDIR
train=(trainer/train --flagfile=trainer/testdata/tiny.flags --dev=trainer/testdata/clips.jsonl --log_every=1
  --micro_batch_seconds=3 --warmup_steps=2 --eval_every=3 --learning_rate=0.01)

same() {
  drop_timings_and_names "$work/$1" "$work/$2"
  diff -r --exclude={flags.txt,tensorboard,checkpoints,'*.earlier'} "$work/$1" "$work/$2" || fail "$1 and $2 differ"
  # An earlier checkpoint has the length for which its run was planned at that time.
  diff -r "$work/"{"$1","$2"}/checkpoints/step-14 || fail "the last checkpoints of $1 and $2 differ"
}
same_weights() { cmp -s "$work/$1/final/model.safetensors" "$work/$2/final/model.safetensors"; }
rate() { grep "^{\"step\":$2,.*\"train\"" "$work/$1/metrics.jsonl" | grep -o '"learning_rate":[^,]*'; }

for schedule in linear cosine warmup_stable_decay; do
  for ranks in 1 3; do
    out=--out=$work/$schedule-$ranks
    "${train[@]}" "$out" --schedule=$schedule --nproc=$ranks --max_steps=4 --ema_decay=0.9 >/dev/null
    says "extended from 4 steps to 9 steps" trainer/train "$out" --max_steps=9 --stop_after_steps=3
    says "extended from 9 steps to 14 steps" trainer/train "$out" --max_steps=14 --stop_after_steps=2
    says "The mean of the best few" trainer/train "$out"
  done
  grep -qx -e --earlier_lengths=4:4,7:9 "$work/$schedule-1/flags.txt" || fail "flags.txt lacks the extensions"
  trainer/train --flagfile="$work/$schedule-1/flags.txt" --out="$work/$schedule-again" --nproc=2 >/dev/null
  same "$schedule"-{1,3}
  same "$schedule"-{1,again}
done
"${train[@]}" --out="$work/unbroken" --max_steps=14 >/dev/null
[[ $(rate linear-1 8) == "$(rate unbroken 8)" && $(rate linear-1 7) != "$(rate unbroken 7)" ]] ||
  fail "an extended run does not take the rate of the longer one"
refuses "--max_steps: was '14', and is now '13'" trainer/train --out="$work/unbroken" --max_steps=13
refuses "length of 14 steps, which can only grow, by a larger --max_steps" trainer/train --out="$work/unbroken" --max_epochs=50
refuses "cannot resume" trainer/train --out="$work/linear-1" --seed=1 --dry_run
says "would resume from" trainer/train --out="$work/linear-1" --max_steps=20 --dry_run
refuses "--max_steps: was '14', and is now its default" "${train[@]}" --out="$work/unbroken"

# Before its decay begins, a run that holds its rate can grow without a trace.
held=("${train[@]}" --schedule=warmup_stable_decay --decay_share=0.5)
"${held[@]}" --out="$work/held" --max_epochs=4 >/dev/null
"${held[@]}" --out="$work/grown" --max_epochs=2 --stop_after_steps=2 >/dev/null
"${held[@]}" --out="$work/grown" --max_epochs=4 --eval_every=5 >/dev/null
same_weights held grown || fail "the extension or --eval_every changed the weights"
[[ $(rate held 3) == *:0.01 && $(tail -n 2 "$work/held/metrics.jsonl") != *'"learning_rate":0.01,'* ]] ||
  fail "the rate does not hold and then fall"

# A run that is cut down to the step of its pause ends as one of that length does, and so does a run
# that was killed just before it wrote final/.
"${train[@]}" --out="$work/planned" --schedule=constant --max_steps=14 >/dev/null
"${train[@]}" --out="$work/cut" --schedule=constant --max_steps=20 --stop_after_steps=14 >/dev/null
for _ in 1 2; do
  rm -rf "$work/cut/final"
  trainer/train --out="$work/cut" --max_steps=14 --nproc=2 >/dev/null
  for result in final best average checkpoints/step-14; do diff -r "$work/"{planned,cut}/$result; done
  [[ $(grep -c '^{"step":14,.*"dev"' "$work/cut/metrics.jsonl") == 1 ]] || fail "the last step is not evaluated once"
done

"${train[@]}" --out="$work/plateau" --schedule=plateau --max_steps=2 >/dev/null
refuses "--eval_every: was '3'" trainer/train --out="$work/plateau" --max_steps=4 --eval_every=2

# Without anything random, a branch with the optimizer goes on as its run would have.
printf '{"audio_filepath": "%s", "text": "stop"}\n' "$PWD/trainer/demo/speech/train/001.opus" >"$work/one.jsonl"
steady=("${train[@]}" --train="$work/one.jsonl" --dev= --schedule=constant --warmup_steps=0 --dropout=0 --speeds=1
  --time_masks=0 --frequency_masks=0 --ema_decay=0.9 --learning_rate_factors=output:3)
"${steady[@]}" --out="$work/trunk" --max_steps=6 --checkpoint_every=3 >/dev/null
branch=("${steady[@]}" --model="$work/trunk/checkpoints/step-3" --model_options= --max_steps=3)
"${branch[@]}" --out="$work/branch" --keep_optimizer --nproc=2 --shard_model --stop_after_steps=1 >/dev/null
trainer/train --out="$work/branch" --noshard_model --shard_optimizer >/dev/null
same_weights trunk branch || fail "the branch did not keep the optimizer"
"${branch[@]}" --out="$work/fresh" >/dev/null
! same_weights trunk fresh || fail "a new run kept the optimizer unasked"
refuses "has no momentum." "${branch[@]}" --out="$work/sgd" --keep_optimizer --optimizer=sgd
refuses "needs an --ema_decay too" "${branch[@]}" --out="$work/plain" --keep_optimizer --ema_decay=0
refuses "add --earlier_lengths= to clear it" trainer/train --flagfile="$work/linear-1/flags.txt" --out="$work/less" --max_steps=3
refuses "is not a checkpoint" "${branch[@]}" --out="$work/model" --keep_optimizer --model="$work/trunk/final"
refuses "'lm_head' matches no parameter" "${steady[@]}" --dry_run --learning_rate_factors=lm_head:10

# The dev outputs that a run keeps are those that `evaluate` gives.
for model in best average; do
  eval/evaluate --model="$work/held/$model" --data=trainer/testdata/clips.jsonl --out="$work/$model" --device=cpu >/dev/null
  cmp "$work/"{,held/dev_}$model/hypotheses.jsonl
  diff <(grep -v '"model":' "$work/$model/scores.json") <(grep -v '"model":' "$work/held/dev_$model/scores.json")
done

# A finished run keeps its mean when the checkpoints that went into it have gone.
cp -r "$work/linear-1/average" "$work/mean"
find "$work/linear-1/checkpoints" -mindepth 1 -maxdepth 1 ! -name step-14 -exec rm -r {} +
says "no steps left" trainer/train --out="$work/linear-1"
diff -r "$work/mean" "$work/linear-1/average" || fail "a finished run lost its mean"
[[ -d $work/linear-1/dev_average.earlier && $(tools/compare_runs --out= "$work/linear-1") != *.earlier* ]] ||
  fail "a comparison shows the scores of a model that has gone"

mv "$work/unbroken" "$work/<b>"
compare=(tools/compare_runs --out="$work/page.html" "$work/held" "$work/<b>")
for shown in "--schedule  " warmup_stable_decay "Scores on trainer/testdata/clips.jsonl (16 examples)" dev_average Difference; do
  says "$shown" "${compare[@]}"
done
difference=$(eval/score --hyp="$work/<b>/dev_best/hypotheses.jsonl" --baseline="$work/held/dev_best/hypotheses.jsonl" --metric=cer |
  sed -n 's/.*difference [^ ]*  \[\(.*\), \(.*\)\]  p.*/\1 to \2/p')
says "${difference:?}" "${compare[@]}"
! grep -q '<b>\|--warmup_steps' "$work/page.html" || fail "the page has a name as markup, or a flag that is the same"
[[ $(grep '<figcaption>dev loss' "$work/page.html" | grep -o '<polyline' | wc -l) == 2 ]] || fail "the curves are not laid over each other"
says "is not a comparison" tools/compare_runs --out="$work/held/report.html" "$work/held"
refuses "is neither the --out of" tools/compare_runs "$work/held/best"
echo PASSED
