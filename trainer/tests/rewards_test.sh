#!/usr/bin/env bash
# With every part of the reward on, a run has the same files on any ranks, through a kill and through
# a reward program that fails. The leash holds a model back.
set -euo pipefail
source trainer/tests/test_helpers.sh

work=$(mktemp -d "${TEST_TMPDIR:-/tmp}/rewards.XXXXXX")
trap 'rm -rf "$work"' EXIT

# The program runs the file `fault`, if there is one, in place of its 40th answer. If there is a file
# `dev_fault`, it ends when it meets the first dev document again.
dev_document=$(head -n 1 trainer/demo/summaries/dev.jsonl | sed 's/.*"document": "\([^"]*\)".*/\1/')
cat >"$work/reward.sh" <<END
n=0 evaluations=0
while read -r line; do
  case \$line in *"$dev_document"*) [ \$((evaluations += 1)) = 2 ] && [ -e $work/dev_fault ] && exit 4 ;; esac
  if [ \$((n += 1)) = 40 ] && [ -e $work/fault ]; then . $work/fault; else echo "\${#line}e-2"; fi
done
END
head -n 24 trainer/demo/summaries/train.jsonl >"$work/train.jsonl"
head -n 6 trainer/demo/summaries/dev.jsonl >"$work/dev.jsonl"
plain=(trainer/train --train="$work/train.jsonl" --dev="$work/dev.jsonl" --device=cpu --log_every=1 --warmup_steps=1)
"${plain[@]}" --model=t5-tiny --model_options=d_model=16,d_kv=8,d_ff=32,num_heads=2 --max_new_tokens=12 \
  --max_steps=20 --learning_rate=0.01 --out="$work/start" >/dev/null
train=("${plain[@]}" --model="$work/start/final" --micro_batches=3 --micro_batch_examples=2 --max_steps=16
  --eval_every=8 --learning_rate=0.01 --rl_weight=0.99 --rl_samples=3 --rl_baseline=group --rl_kl=0.05
  '--rl_reward=rougeL,support:0.2,command:0.5,length:-0.1,repetition:-1' --rl_reward_command=". $work/reward.sh")

same_as_unbroken() {
  drop_timings_and_names "$work/$1"
  diff -r --exclude={flags.txt,tensorboard,checkpoints} "$work/1" "$work/$1" || fail "$1 differs"
  diff -r "$work/"{1,"$1"}/checkpoints/step-16 || fail "the checkpoint of $1 differs"
}

# Prints the value of the key $2 in the last training record of the run $1.
last() { grep '"split":"train"' "$work/$1/metrics.jsonl" | tail -n 1 | grep -o "\"$2\":[^,]*" | cut -d: -f2; }

for ranks in 1 2 3; do
  says "at the start  dev loss" "${train[@]}" --out="$work/$ranks" --nproc="$ranks"
  same_as_unbroken "$ranks"
done
for key in kl_loss sample_entropy sample_length sample_repetition reward_{rougeL,support,command,length,repetition}; do
  [[ -n $(last 1 "$key") ]] || fail "$key is not logged"
  grep -q "train $key" "$work/1/report.html" || fail "$key has no curve"
done
# The dev set's reward is the program's mean answer, and chooses the best model.
mean=$(paste -d '\n' "$work/dev.jsonl" "$work/1/dev_best/hypotheses.jsonl" | awk -F '"' '
  NR % 2 { for (i = 1; i < NF; ++i) if ($i == "document") n += length($(i + 2)); next }
  { for (i = 1; i < NF; ++i) if ($i == "text" || $i == "reference") n += length($(i + 2))
    n += length("{@source@:@@,@references@:[@@],@output@:@@}") }
  END { print n / (NR / 2) / 100 }')
score() { grep -o "^  \"$1\": [^,]*" "$work/${2:-1/dev_best}/scores.json" | cut -d: -f2; }
awk "BEGIN { exit !(($(score reward_command) - $mean) ^ 2 < 1e-9) }" ||
  fail "the dev set's reward_command is $(score reward_command), not $mean"
highest=$(grep -v '^{"step":0,' "$work/1/metrics.jsonl" | grep -o '"reward":[^,]*' | cut -d: -f2 | sort -g | tail -n 1)
awk "BEGIN { exit !($(score reward) == $highest) }" || fail "best/ does not have the highest reward"
# `evaluate` gives the same rewards, and a comparison pairs them with those of another model.
judge=(eval/evaluate --data="$work/dev.jsonl" --device=cpu "${train[@]: -2}")
says "  reward " "${judge[@]}" --model="$work/1/best" --out="$work/judged" --nproc=2 --eval_batch_tokens=100
cmp "$work/"{judged,1/dev_best}/hypotheses.jsonl
"${judge[@]}" --model="$work/start/final" --out="$work/start/judged" >/dev/null
gain=$(awk "BEGIN { printf \"%+.3f\", $(score reward) - $(score reward start/judged) }")
says "  $gain  " tools/compare_runs --out= "$work/start" "$work/judged"
refuses "The other scores stand" "${judge[@]}" --model="$work/1/best" --nproc=1 --rl_reward_command="read -r line; echo 1"
grep -q '"step":1,.*"kl_loss":0.0,' "$work/1/metrics.jsonl" || fail "the first step is not at the start"
[[ $(grep -c '<th>Start\|<th>Step [0-9]' "$work/1/report.html") == 9 ]] || fail "three outputs are not shown three times"

# The program's parent is a rank, which it kills in the middle of a step.
# shellcheck disable=SC2016
echo 'kill -9 $PPID' >"$work/fault"
refuses "rank " "${train[@]}" --out="$work/killed" --nproc=3 --checkpoint_every=2
# Each later start gets a few steps further, and the starting model is no longer there.
mv "$work/start" "$work/moved"
fails_with() {
  echo "$1" >"$work/fault"
  refuses "$2" "${train[@]}" --out="$work/killed" "${@:3}"
}
fails_with 'exit 3' "it failed with exit code 3" --nproc=2 --shard_model
fails_with 'echo good' "it answered 'good'" --nproc=1
fails_with ':' "The run is saved at step" --nproc=3 --timeout=3
rm "$work/fault"
says "Resuming" "${train[@]}" --out="$work/killed" --nproc=2
mv "$work/moved" "$work/start"
same_as_unbroken killed

# The second of these fails in the run's last evaluation, after it has made up for the first.
touch "$work/dev_fault"
refuses "The run is saved at step 8." "${train[@]}" --out="$work/owing" --nproc=2
refuses "The run is saved at step 16." "${train[@]}" --out="$work/owing" --nproc=3 --shard_model
rm "$work/dev_fault"
says "The best model" "${train[@]}" --out="$work/owing" --nproc=1
same_as_unbroken owing

speech=(trainer/train --flagfile=trainer/testdata/tiny.flags --train=trainer/testdata/clips.jsonl --device=cpu --max_steps=1 --rl_weight=0.5)
"${speech[@]}" --out="$work/speech" >/dev/null
grep -qx -e --rl_reward=wer "$work/speech/flags.txt" || fail "a recognizer's reward is not wer"
hear=(eval/evaluate --model="$work/speech/final" --data=trainer/testdata/clips.jsonl --device=cpu)
"${hear[@]}" --rl_reward=wer --out="$work/heard" >/dev/null
awk "BEGIN { exit !($(score reward heard) == -$(score word_errors heard) / $(score examples heard)) }" ||
  fail "a recognizer's reward is not minus its mean word errors"
refuses "a recognizer has none" "${hear[@]}" --rl_reward=support
refuses "choose wer or cer" "${speech[@]}" --dry_run --rl_reward=rougeL
refuses "choose one of loss, wer, cer" "${speech[@]}" --dry_run --rl_weight=0 --best_by=reward
refuses "leaves out the answers" "${train[@]}" --dry_run --rl_reward=rougeL
refuses "exit code 127" "${train[@]}" --out="$work/typo" --rl_reward_command=no-such-program --dry_run
"${train[@]}" --out="$work/held" --rl_kl=5 >/dev/null
awk "BEGIN { exit !($(last held kl_loss) < $(last 1 kl_loss) / 3) }" ||
  fail "the leash leaves a divergence of $(last held kl_loss), against $(last 1 kl_loss)"
echo PASSED
