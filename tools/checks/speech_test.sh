#!/usr/bin/env bash
# check_data, evaluate, predict, score and average on speech, as a user runs them; and input past
# each limit, with 2 GB of address space.
set -euo pipefail
source trainer/tests/test_helpers.sh

work=$TEST_TMPDIR
demo=$PWD/trainer/demo/speech
model=--model=models/asr/testdata/group

# Writes a WAV file of $2 bytes of silence at 1 kHz, without a stated length.
silence() {
  printf 'RIFF\0\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\xe8\3\0\0\xd0\7\0\0\2\0\x10\0data\0\0\0\0' >"$1"
  truncate --size="+$2" "$1"
}

cp "$demo/dev/000.opus" "$work/copy.opus"
printf 'path,text\ncopy.opus,Zebra\nabsent.wav,x\n' >"$work/test.csv"
refuses "test.csv:3: 'absent.wav': absent.wav is missing" tools/check_data "$demo/dev.jsonl" "$work/test.csv"
refuses "the same audio 1, id 0, text 0" tools/check_data "$demo/dev.jsonl" "$work/test.csv"
refuses '"unseen_words":1,"unseen_characters":1' tools/check_data --json "$demo/dev.jsonl" "$work/test.csv"
tools/check_data "$demo/dev.jsonl" >/dev/null
refuses '"id":"copy.opus"' tools/check_data --list --noread_audio "$work/test.csv"

says "Text normalization: upper" eval/evaluate $model --data="$demo/dev.jsonl" --out="$work/dev" --num_beams=3 --nbest=2
says '"nbest":[{"text":' cat "$work/dev/hypotheses.jsonl"
says real_time_factor cat "$work/dev/timings.json"
says "-dev-000)" cat "$work/dev/ref.trn"
insertions=$(grep -m 1 '"insertions"' "$work/dev/scores.json" | tr -d ' ')
says "$insertions" eval/score --metric=wer --json --hyp="$work/dev/hypotheses.jsonl"
says "$insertions" eval/score --metric=wer --json --ref="$work/dev/ref.trn" --hyp="$work/dev/hyp.trn"
says '"num_beams": 3' cat "$work/dev/scores.json"
says "  ref: " eval/score --metric=wer --alignments --hyp="$work/dev/hypotheses.jsonl"
says "difference +0.00" eval/score --metric=wer --{hyp,baseline}="$work/dev/hypotheses.jsonl" --input_format=jsonl
tools/average --out="$work/mean" models/asr/testdata/group{,}
[[ $(eval/predict --model="$work/mean" "$work/copy.opus") == "$(eval/predict $model "$work/copy.opus")" ]]
refuses "--sample does nothing" eval/predict $model --sample "$work/copy.opus"
says '"words":[{"word":' eval/predict $model --json --window_seconds=1 "$work/copy.opus"
[[ $(eval/predict $model --window_seconds=1 "$work/copy.opus" "$work/copy.opus" | uniq -c) == *\ 2\ * ]]

silence "$work/long.wav" 2000000000
printf 'path,text\nlong.wav,x\n' >"$work/long.csv"
{ printf '{"a":' && head -c 1000000 /dev/zero | tr '\0' '['; } >"$work/deep.jsonl"
head -c 20000000 /dev/zero | tr '\0' a >"$work/line.jsonl"
head -c 20000000 /dev/zero | tr '\0' '\n' | gzip >"$work/part.gz"
for _ in {1..500}; do cat "$work/part.gz"; done >"$work/bomb.jsonl.gz"
cp -rL models/asr/testdata/group "$work/model"
chmod -R u+w "$work/model"
printf '\0\0\0\xc0\0\0\0\0' >"$work/model/model.safetensors"
truncate --size=4G "$work/model/model.safetensors"

# A sanitizer reserves far more.
[[ -n ${ASAN_OPTIONS-} ]] || ulimit -v 2000000
refuses "too long: 1e+06 s" tools/check_data "$work/long.csv"
refuses "nested deeper than the limit" tools/check_data "$work/deep.jsonl"
refuses "longer than the limit" tools/check_data "$work/line.jsonl"
refuses "expands beyond the limit" tools/check_data "$work/bomb.jsonl.gz"
refuses "the limit is 16777216" eval/evaluate --model="$work/model" --data="$demo/dev.jsonl"
