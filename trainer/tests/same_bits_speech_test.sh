#!/usr/bin/env bash
# The joint Conformer and both kinds of wav2vec 2.0 give the same files on 1, 2 and 3 ranks, the last
# with a pause and with recomputation. same_bits_test.sh has the plain Conformer.
set -euo pipefail

check() {
  local name=$1 corpus=trainer/testdata/clips.jsonl
  local train=(trainer/train "--train=$corpus" "--dev=$corpus" --micro_batches=5 --micro_batch_seconds=4
    --max_steps=6 --eval_every=3 --warmup_steps=1 --device=cpu "${@:2}")
  for ranks in 1 2; do "${train[@]}" --nproc=$ranks --out="$TEST_TMPDIR/$name-$ranks" >/dev/null; done
  for pause in 2 0; do
    "${train[@]}" --nproc=3 --out="$TEST_TMPDIR/$name-3" --stop_after_steps=$pause --recompute_activations >/dev/null
  done
  for ranks in 2 3; do
    for part in final best checkpoints/step-6; do diff -r "$TEST_TMPDIR/$name"-{1,$ranks}/$part; done
  done
}

check joint --model=conformer-joint-tiny --label_smoothing=0.1 --decoder=attention --num_beams=2 \
  --model_options=blocks=1,width=16,feed_forward_width=16,subsampling_channels=2
check group --model=models/asr/testdata/group --layer_drop=0.5 --mask_time_prob=0.3
check layer --model=models/asr/testdata/layer --new_vocabulary --train_feature_encoder
