#!/usr/bin/env bash
# A vocabulary that has grown leaves a model's outputs as they were, and then learns its new characters.
set -euo pipefail
source trainer/tests/test_helpers.sh

work=$TEST_TMPDIR
clips=$PWD/trainer/demo/speech/train
printf '{"audio_filepath": "%s", "text": "%s"}\n' "$clips/001.opus" "stop the music" "$clips/009.opus" "close the door" >"$work/old.jsonl"
sed 's/stop/stop,/; s/door/döör!/' "$work/old.jsonl" >"$work/speech.jsonl"
printf '{"document": "%s", "summary": "%s"}\n' "the gate is open" "señor {a}" "the bridge ½" "中文" >"$work/summaries.jsonl"
common=(trainer/train --device=cpu --warmup_steps=5 --micro_batches=2 --micro_batch_examples=1 --dropout=0 --eval_every=1000)
quiet=(--speeds=1 --time_masks=0 --frequency_masks=0)

# The model $2 must come to write $4 on the corpus $3. Further arguments are flags.
grows() {
  local name=$1 model=$2 corpus=$work/$3.jsonl text=$4
  local train=("${common[@]}" --model="$model" --train="$corpus" --dev="$corpus" --learning_rate=0.01 "${@:5}")
  refuses --grow_vocabulary "${train[@]}" --dry_run
  train+=(--grow_vocabulary)
  says "the vocabulary grows by" "${train[@]}" --out="$work/$name-still" --learning_rate=0 --max_steps=1
  if [[ $3 == speech ]]; then
    diff <(eval/predict --model="$model" "$corpus" --device=cpu) <(eval/predict --model="$work/$name-still/final" "$corpus" --device=cpu) ||
      fail "growing changed the outputs of $name"
  fi
  "${train[@]}" --out="$work/$name" --nproc=1 >/dev/null
  says "$text" eval/predict --model="$work/$name/final" "$corpus" --device=cpu
  "${train[@]}" --out="$work/$name-short" --nproc=1 --max_steps=4 >/dev/null
  "${train[@]}" --out="$work/$name-ranks" --nproc=3 --max_steps=4 --shard_model --stop_after_steps=2 >/dev/null
  trainer/train --out="$work/$name-ranks" --nproc=2 >/dev/null
  diff -r "$work/$name"-{short,ranks}/final || fail "$name has other bits on other ranks"
}

for units in char unigram; do
  "${common[@]}" "${quiet[@]}" --train="$work/old.jsonl" --out="$work/first-$units" --max_steps=30 --vocabulary=$units \
    --model=conformer-joint-tiny --model_options=blocks=1,width=32,feed_forward_width=64,subsampling_channels=4,decoder_blocks=1 >/dev/null
  grows $units "$work/first-$units/final" speech "döör!" "${quiet[@]}" --max_steps=200 --learning_rate_factors=output:2
done
grows wav2vec2 models/asr/testdata/group speech "STOP," --speeds=1 --train_feature_encoder --layer_drop=0 --mask_time_prob=0 --max_steps=600
summaries=(summaries "señor {a}" --max_steps=200 --min_new_tokens=0 --max_new_tokens=16 --no_repeat_ngram_size=0)
# A real T5's embeddings are so large that they hardly move, so these do not move at all.
grows relu models/summarization/testdata/relu "${summaries[@]}" --freeze=shared
grows gated models/summarization/testdata/gated "${summaries[@]}"

says "the vocabulary grows by" "${common[@]}" --model=models/asr/testdata/group --train="$work/speech.jsonl" --grow_vocabulary \
  --lora_rank=2 --max_steps=2 --stop_after_steps=1 --out="$work/lora"
says "The last model" trainer/train --out="$work/lora"
refuses "comes from the training text already" "${common[@]}" --train="$work/speech.jsonl" --grow_vocabulary --dry_run
refuses "does nothing" "${common[@]}" --model=models/asr/testdata/whisper --train="$work/speech.jsonl" --grow_vocabulary --dry_run
echo PASSED
