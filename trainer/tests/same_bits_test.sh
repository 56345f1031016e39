#!/usr/bin/env bash
# The binaries give the same files on 1, 2, 3 and 8 ranks and loader threads, on either backend and
# with a sharded optimizer, with dropout, and augmentation or the reward, on.
# Runs a small model on a demo corpus, or else what the arguments say:
#
#   same_bits_test.sh [summaries]
#   tools/bazel run //trainer/tests:same_bits_test -- TRAIN DEV [FLAG...]
set -euo pipefail
source trainer/tests/test_helpers.sh

train=$PWD/trainer/train
evaluate=$PWD/eval/evaluate
work=$(mktemp -d "${TEST_TMPDIR:-/tmp}/same_bits.XXXXXX")
trap 'rm -rf "$work"' EXIT
# Many buckets for a small model. A user's would get thousands of that size, and Gloo be slow.
gloo_bucket_mb=0.01
(($# < 2)) || gloo_bucket_mb=2
reward=()
if [[ ${1-} == summaries ]]; then
  reward=(--rl_reward=rougeL)
  head -n 45 trainer/demo/summaries/train.jsonl >"$work/train.jsonl"
  set -- "$work/train.jsonl" "$PWD/trainer/demo/summaries/dev.jsonl" --max_epochs=2 --model=t5-tiny \
    --model_options=d_model=16,d_kv=8,d_ff=32,num_heads=2 --micro_batch_tokens=200 --max_new_tokens=12 \
    --rl_weight=0.9 --rl_samples=2 --no_repeat_ngram_size=2 --num_beams=2 --label_smoothing=0.1
elif (($# == 0)); then
  ln -s "$PWD"/trainer/demo/speech/{train,dev} "$work"
  head -n 45 trainer/demo/speech/train.jsonl >"$work/train.jsonl"
  set -- "$work/train.jsonl" "$PWD/trainer/demo/speech/dev.jsonl" --max_epochs=2 --vocabulary=unigram \
    --model_options=blocks=1,width=32,feed_forward_width=64,subsampling_channels=8 --micro_batch_seconds=6
fi
dev=$2
flags=(--train="$1" --dev="$dev" --micro_batches=5 --log_every=1 --device=cpu "${@:3}")

# Trains into the folder named $1, and prints its weights' hash and its last dev record.
run() {
  "$train" "${flags[@]}" --out="$work/$1" "${@:2}" >/dev/null
  drop_timings_and_names "$work/$1"
  echo "$1: $(sha256sum <"$work/$1/final/model.safetensors" | cut -c1-16) $(tail -n 1 "$work/$1/metrics.jsonl")"
}

same_files() { diff -r --exclude={flags.txt,tensorboard,timings.json} "${@:2}" "$work/ranks-1" "$work/$1"; }
same_weights() { cmp -s "$work/$1/final/model.safetensors" "$work/$2/final/model.safetensors"; }
# cmp's code for a missing file is 2.
other_weights() {
  local code=0
  same_weights "$@" || code=$?
  ((code == 1))
}

for ranks in 1 2 3 8; do
  run "ranks-$ranks" --nproc="$ranks" --loader_threads="$ranks" --bucket_mb="0.$ranks"
  out=$work/ranks-$ranks
  "$evaluate" --model="$out/final" --data="$dev" --out="$out/dev" --nproc="$ranks" --device=cpu "${reward[@]}" >/dev/null
  sed -i '/^ *"model":/d' "$out/dev/scores.json"
  same_files "ranks-$ranks" || fail "1 and $ranks ranks differ"
done
run gloo --nproc=2 --backend=gloo --bucket_mb=0
run gloo-shards --nproc=3 --backend=gloo --shard_optimizer --bucket_mb="$gloo_bucket_mb"
run shm-shards --nproc=8 --backend=shm --shard_optimizer --bucket_mb=0.05
for name in gloo gloo-shards shm-shards; do same_files "$name" --exclude=dev || fail "$name differs"; done

scores=$(tr -d ' \n{}' <"$work/ranks-1/dev/scores.json" | sed 's/,"data".*//')
tail -n 1 "$work/ranks-1/metrics.jsonl" | tr -d ' {}' | grep -qF "$scores" || fail "training and evaluate score differently"

"$train" --flagfile="$work/ranks-2/flags.txt" --out="$work/again" >/dev/null
same_weights ranks-1 again || fail "flags.txt does not repeat the run"
refuses "--seed: was its default, and is now '9'" "$train" "${flags[@]}" --out="$work/again" --seed=9
refuses "--eval_every takes steps or epochs" "$train" "${flags[@]}" --out="$work/clock" --eval_every=30m
run recomputed --recompute_activations
same_weights ranks-1 recomputed || fail "recomputing changes the bits"

run other-seed --seed=1
other_weights ranks-1 other-seed || fail "the seed changes nothing"
run fp32-1 --reduction=fp32 --nproc=1
run fp32-3 --reduction=fp32 --nproc=3
other_weights fp32-1 fp32-3 || fail "fp32 sums agree too, so this test shows nothing"
echo PASSED
