#!/usr/bin/env bash
# The programs among full disks, signals, damaged audio, hung commands and files of the user's.
set -euo pipefail
source trainer/tests/test_helpers.sh

work=$TEST_TMPDIR
demo=$PWD/trainer/demo/speech
model=--model=models/asr/testdata/group
ln -s "$demo/dev" "$work"
head -n 8 "$demo/dev.jsonl" >"$work/dev.jsonl"
small=(--model_options="blocks=1,width=16,feed_forward_width=16,subsampling_channels=4" --device=cpu
  --micro_batches=3 --micro_batch_seconds=1 --log_every=1)

# Waits up to a minute for the command to succeed.
await() {
  for _ in {1..600}; do
    if "$@"; then return; fi
    sleep 0.1
  done
  fail "$* never came true"
}
into_full_disk() { "$@" >/dev/full; }

echo "A failed write is an error, and output goes where the user has pointed it."
echo "u1 a b" >"$work/text"
score=(eval/score --metric=wer --ref="$work/text" --hyp="$work/text")
refuses "No space left" into_full_disk "${score[@]}"
refuses "No space left" into_full_disk tools/check_data "$work/dev.jsonl"
refuses "No space left" into_full_disk eval/evaluate $model --data="$work/dev.jsonl" --nproc=2 --eval_batch_seconds=1
"${score[@]}" --per_example=/dev/stdout >"$work/both"
says '{"id":"u1","wer":0.0' head -n 1 "$work/both"
says "examples 1" cat "$work/both"

echo "evaluate replaces only its own files."
mkdir "$work/out"
echo mine | tee "$work/out/ref.trn" >"$work/out/scores.json"
for _ in 1 2; do eval/evaluate $model --data="$work/dev.jsonl" --out="$work/out" >/dev/null; done
[[ $(cat "$work"/out/*.earlier) == $'mine\nmine' ]] || fail "the user's files are not set aside, or ours are"
sed "s|\"dev/|\"$demo/dev/|" "$work/dev.jsonl" >"$work/out/hypotheses.jsonl"
refuses "would overwrite --data" eval/evaluate $model --data="$work/out/hypotheses.jsonl" --out="$work/out"

echo "predict reads a pipe, and can pass over bad files."
heard=$(eval/predict $model "$demo/dev/000.opus")
[[ $(eval/predict $model <"$demo/dev/000.opus") == "$heard" ]] || fail "standard input differs"
[[ $(eval/predict $model --nproc=2 <(cat "$demo/dev/000.opus")) == "$heard" ]] || fail "a pipe differs"
refuses "pass --skip_bad_records" eval/predict $model "$work/text" "$demo/dev/000.opus"
[[ $(eval/predict $model --skip_bad_records "$work/text" "$demo/dev/000.opus") == "$heard" ]] || fail "a bad file is not skipped"

echo "Damage that shows only in decoding costs one clip, alike on any number of ranks."
# A second of floats that are not numbers.
{
  printf 'RIFF\0\0\0\0WAVEfmt \x10\0\0\0\3\0\1\0\x80\x3e\0\0\0\xfa\0\0\4\0\x20\0data\0\0\0\0'
  head -c 64000 /dev/zero | tr '\0' '\377'
} >"$work/nan.wav"
{ cat "$work/dev.jsonl" && echo '{"audio_filepath": "nan.wav", "text": "on"}'; } >"$work/damaged.jsonl"
damaged=(trainer/train "${small[@]}" --model=conformer-joint-tiny --{train,dev}"=$work/damaged.jsonl" --max_epochs=2)
refuses "nan.wav: holds samples that are not finite" "${damaged[@]}" --out="$work/stopped"
for ranks in 1 3; do
  says "skipping $work/damaged.jsonl:9" "${damaged[@]}" --skip_bad_records --nproc=$ranks --out="$work/ranks-$ranks"
done
diff -r "$work"/ranks-{1,3}/checkpoints
for corpus in dev damaged; do
  eval/evaluate --model="$work/ranks-1/final" --data="$work/$corpus.jsonl" --skip_bad_records --out="$work/$corpus.out"
done
diff "$work"/{dev,damaged}.out/hypotheses.jsonl
says '"skipped_records": 1' cat "$work/damaged.out/scores.json"

echo "The advice after a refused resume keeps the weights."
anew=(trainer/train --model="$work/ranks-1/final" --new_vocabulary --train="$work/dev.jsonl" --max_steps=1 --device=cpu --out="$work/anew")
says "drawn anew" "${anew[@]}"
refuses "step-1 --nonew_vocabulary" "${anew[@]}" --seed=1

echo "A hangup pauses a run."
trainer/train "${small[@]}" --train="$work/dev.jsonl" --max_steps=1000000 --nproc=2 --out="$work/hangup" >"$work/log" 2>&1 &
await test -s "$work/hangup/metrics.jsonl"
kill -HUP $!
wait $!
says "Paused by a signal" cat "$work/log"

echo "A hung command ends with its program."
mkdir "$work/kaldi"
echo "u x" >"$work/kaldi/text"
echo "u sleep 1000 & echo \$! >'$work/pid'; wait |" >"$work/kaldi/wav.scp"
has_ended() { ! grep -qs '^State:.*[RS] ' "/proc/$(<"$work/pid")/status"; }
refuses "printed nothing for --timeout=1" eval/evaluate $model --data="$work/kaldi" --run_commands --timeout=1
await has_ended
rm "$work/pid"
tools/check_data --run_commands "$work/kaldi" &
await test -s "$work/pid"
kill -KILL $!
await has_ended

echo "A rank says that it waits."
refuses "rank 0 of 2 (by PMI_RANK) is waiting" env PMI_RANK=0 PMI_SIZE=2 MPI_LOCALNRANKS=2 \
  eval/evaluate $model --data="$work/dev.jsonl" --timeout=4
echo PASSED
