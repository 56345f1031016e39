#!/usr/bin/env bash
# Kills runs of both tasks at random moments, resumes each on 1 to 4 ranks with or without shards,
# and compares what they end with to an unbroken run's files.
#
#   soak.sh [KILLS [SEED]]
set -euo pipefail
source trainer/tests/test_helpers.sh

wanted=${1:-100}
RANDOM=${2:-1}
work=$(mktemp -d "${TEST_TMPDIR:-/tmp}/soak.XXXXXX")
running=
trap '[[ -z $running ]] || kill -KILL "$running"; rm -rf "$work"' EXIT
head -n 40 trainer/demo/summaries/train.jsonl >"$work/train.jsonl"
head -n 8 trainer/demo/summaries/dev.jsonl >"$work/dev.jsonl"

common="--max_steps=24 --eval_every=4 --keep_best=2 --warmup_steps=3 --log_every=1 --micro_batches=4 --device=cpu"
speech="--flagfile=trainer/testdata/tiny.flags --dev=trainer/testdata/clips.jsonl"
summaries="--model=t5-tiny --model_options=d_model=16,d_kv=8,d_ff=32,num_heads=2 --train=$work/train.jsonl
  --dev=$work/dev.jsonl --micro_batch_tokens=200 --max_new_tokens=8"
recipes=(
  "$speech --precision=fp16 --loss_scale_window=3 --ema_decay=0.9 --gradient_noise=0.001"
  "$summaries --precision=fp16 --loss_scale_window=3 --ema_decay=0.9 --gradient_noise=0.001 --rl_weight=0.9 --rl_samples=2"
  "$speech --optimizer=sgd --learning_rate=0.05 --schedule=cosine --data_slices=2 --vocabulary=unigram --freeze=subsampling"
  "$summaries --optimizer=adafactor --learning_rate=0.1 --schedule=plateau --plateau_patience=0 --precision=bf16 --data_slices=3"
)

fail_with_log() { fail "$*"$'\n'"$(<"$work/log")"; }

records() { if [[ -f $1/metrics.jsonl ]]; then wc -l <"$1/metrics.jsonl"; else echo 0; fi; }

# Starts or resumes the run in $1, and kills it unless it ends first. Returns 0 if it ended well.
attempt() {
  local goal=$(($(records "$1") + RANDOM % 5)) status=0 victims=() recompute=(--recompute_activations={true,false})
  local backends=(shm gloo) shards=(--shard_optimizer --shard_model --noshard_model)
  [[ ${flags[*]} == *adafactor* ]] && shards=(--noshard_model)
  trainer/train "${flags[@]}" --out="$1" --nproc=$((RANDOM % 4 + 1)) --checkpoint_every=$((RANDOM % 3 + 1)) \
    "${recompute[RANDOM % 2]}" --backend="${backends[RANDOM % 2]}" "${shards[RANDOM % ${#shards[@]}]}" \
    >"$work/log" 2>&1 &
  running=$!
  # With a goal that is already met, the kill comes during start-up.
  local delay=$((goal > $(records "$1") ? RANDOM % 40 : RANDOM % 1000))
  while (($(records "$1") < goal)) && kill -0 "$running" 2>/dev/null; do sleep 0.005; done
  sleep "$(printf '0.%03d' "$delay")"
  read -ra victims 2>/dev/null <"/proc/$running/task/$running/children" || true
  victims+=("$running")
  kill -KILL "${victims[RANDOM % ${#victims[@]}]}" 2>/dev/null || true
  wait "$running" 2>/dev/null || status=$?
  running=
  ((status == 0)) && return 0
  ((status == 137)) || grep -q "ended by signal 9" "$work/log" || fail_with_log "a resume failed"
  if grep -q damaged "$work/log"; then fail_with_log "a kill damaged a checkpoint"; fi
  kills=$((kills + 1))
  if [[ -n $(compgen -G "$1/*.partial"; compgen -G "$1/checkpoints/*.partial") ]]; then mid_write=$((mid_write + 1)); fi
  return 1
}

kills=0 mid_write=0
for ((round = 0; kills < wanted || round < 2; round++)); do
  read -rd '' -a flags <<<"${recipes[round % ${#recipes[@]}]} $common --seed=$round" || true
  whole=$work/whole-$round broken=$work/broken-$round
  trainer/train "${flags[@]}" --out="$whole" --nproc=1 >"$work/log" 2>&1 || fail_with_log "the unbroken run failed"
  until attempt "$broken"; do :; done
  drop_timings_and_names "$whole" "$broken"
  for result in final best average dev_best metrics.jsonl report.html checkpoints/step-24; do
    diff -r {"$whole","$broken"}/"$result" || fail_with_log "$result differs with ${flags[*]}"
  done
  echo "run $((round + 1)) has the same files; $kills kills so far, $mid_write of them in the middle of a write"
done
echo PASSED
