#!/usr/bin/env bash
# Both tasks, in each precision, give the same files on one GPU, on one through NCCL, and on all,
# paused and with a sharded optimizer. Their first loss is also the CPU's.
#
#   same_bits_gpu_test.sh [cpu]    with `cpu`, tries this script itself on CPU ranks
set -euo pipefail
source trainer/test_helpers.sh

device=${1:-cuda} backend=nccl precisions=(fp32 tf32 bf16 fp16)
[[ $device == cpu ]] && backend=gloo precisions=(fp32 bf16)
work=$(mktemp -d "${TEST_TMPDIR:-/tmp}/same_bits.XXXXXX")
trap 'rm -rf "$work"' EXIT

if trainer/train --flagfile=trainer/testdata/tiny.flags --device="$device" --dry_run >"$work/log" 2>&1; then :
elif grep -q -e "--device=cuda, but" "$work/log" && [[ -z ${LOCKSTEP_REQUIRE_GPU-} ]]; then
  echo "SKIPPED: this needs --config=cuda and a GPU"
  exit
else
  cat "$work/log"
  exit 1
fi

# Trains into the folder named $1.
run() {
  trainer/train "${flags[@]}" --out="$work/$1" "${@:2}" | grep "^Training"
  drop_timings "$work/$1/metrics.jsonl"
}

first_loss() { head -n 1 "$work/$1/metrics.jsonl" | sed 's/.*"loss":\([^,]*\).*/\1/'; }

for task in speech summaries; do
  flags=(--train="trainer/demo/$task/train.jsonl" --dev="trainer/demo/$task/dev.jsonl" --device="$device"
    --micro_batches=16 --max_steps=6 --warmup_steps=2 --log_every=1 --bucket_mb=1)
  if [[ $task == speech ]]; then
    flags+=(--micro_batch_seconds=6)
  else
    flags+=(--model=t5-tiny --micro_batch_tokens=200 --max_new_tokens=12 --rl_weight=0.01 --num_beams=2)
  fi
  run "$task-cpu" --device=cpu --stop_after_steps=1
  for precision in "${precisions[@]}"; do
    name=$task-$precision
    flags+=(--precision="$precision")
    run "$name" --nproc=1
    run "$name-$backend" --nproc=1 --backend="$backend"
    run "$name-all" --stop_after_steps=3
    run "$name-all" --shard_optimizer
    for other in "$name-$backend" "$name-all"; do
      for result in final metrics.jsonl checkpoints/step-6; do diff -r "$work"/{"$name","$other"}/"$result"; done
    done
    echo "$name: the same bits"
  done
  awk -v a="$(first_loss "$task-fp32")" -v b="$(first_loss "$task-cpu")" \
    'BEGIN { print "first loss", a, "and on the CPU", b; exit !(b > 0 && a / b > 0.999 && a / b < 1.001) }'
done
echo PASSED
