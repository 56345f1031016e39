#!/usr/bin/env bash
# check_data, evaluate, predict and score on speech, as a user runs them; and input past each limit,
# with 2 GB of address space.
set -euo pipefail

work=$TEST_TMPDIR
demo=$PWD/trainer/demo/speech
model=--model=models/asr/testdata/group

# Requires the text $1 in the output of the command that follows, whether or not that fails.
says() {
  "${@:2}" >"$work/output" 2>&1 || true
  grep -qF -- "$1" "$work/output" && return
  echo "FAILED: ${*:2} does not say $1:" >&2
  head -c 2000 "$work/output" >&2
  exit 1
}

# Writes a WAV file of $2 bytes of silence at 1 kHz, without a stated length.
silence() {
  printf 'RIFF\0\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\xe8\3\0\0\xd0\7\0\0\2\0\x10\0data\0\0\0\0' >"$1"
  truncate --size="+$2" "$1"
}

cp "$demo/dev/000.opus" "$work/copy.opus"
printf 'path,text\ncopy.opus,Zebra\nabsent.wav,x\n' >"$work/test.csv"
says "test.csv:3: 'absent.wav': absent.wav is missing" tools/check_data "$demo/dev.jsonl" "$work/test.csv"
says "the same audio 1, id 0, text 0" tools/check_data "$demo/dev.jsonl" "$work/test.csv"
says '"unseen_words":1,"unseen_characters":1' tools/check_data --json "$demo/dev.jsonl" "$work/test.csv"
tools/check_data "$demo/dev.jsonl" >/dev/null

says "Text normalization: upper" eval/evaluate $model --data="$demo/dev.jsonl" --out="$work/dev" --num_beams=3 --nbest=2
says '"nbest":[{"text":' cat "$work/dev/hypotheses.jsonl"
says real_time_factor cat "$work/dev/timings.json"
says "-dev-000)" cat "$work/dev/ref.trn"
insertions=$(grep -m 1 '"insertions"' "$work/dev/scores.json" | tr -d ' ')
says "$insertions" eval/score --metric=wer --json --hyp="$work/dev/hypotheses.jsonl"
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

ulimit -v 2000000
says "too long: 1e+06 s" tools/check_data "$work/long.csv"
says "nested deeper than the limit" tools/check_data "$work/deep.jsonl"
says "longer than the limit" tools/check_data "$work/line.jsonl"
says "expands beyond the limit" tools/check_data "$work/bomb.jsonl.gz"
says "the limit is 16777216" eval/evaluate --model="$work/model" --data="$demo/dev.jsonl"
