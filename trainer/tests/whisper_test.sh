#!/usr/bin/env bash
# Whisper as a user runs it, with the mistakes that are common elsewhere. Its windows last 4 s here.
set -euo pipefail
source trainer/tests/test_helpers.sh

work=$TEST_TMPDIR demo=$PWD/trainer/demo/speech
model=--model=models/asr/testdata/whisper
train=(trainer/train "$model" --device=cpu --micro_batches=3 --micro_batch_seconds=4 --max_steps=4)

# Prints a record for the demo's clip $1, with the text $2 and the further fields $3.
record() { echo "{\"id\": \"$1\", \"audio_filepath\": \"$demo/train/$1.opus\", \"text\": \"$2\"${3:-}}"; }
packed() { tr -d ' \n' <"$1"; }
ffmpeg=("$1" -loglevel error -nostdin)

for clip in 001 009 015 002 003 004 005; do record $clip "Stop: now"; done >"$work/plain.jsonl"
printf "file '%s'\n" "$demo"/dev/00?.opus >"$work/list.txt"
mkdir -p "$work/audio/a" "$work/audio/.hidden"
"${ffmpeg[@]}" -f concat -safe 0 -i "$work/list.txt" -ar 16000 "$work/audio/long.wav"
"${ffmpeg[@]}" -f lavfi -i anullsrc=r=16000:cl=mono -t 10 "$work/audio/a/silence.flac"
"${ffmpeg[@]}" -f lavfi -i anoisesrc=r=16000:a=0.001:seed=1 -t 9 "$work/audio/a/noise.wav"
cp "$demo/dev/000.opus" "$work/audio/a/short.opus"
touch "$work/audio/notes.txt" "$work/audio/.hidden/x.wav" "$work/audio/._long.wav"
echo '{"audio_filepath": "audio/long.wav", "text": "a long one"}' >"$work/long.jsonl"

echo "Joined clips give the same files on any ranks, and one language serves the run and its folder."
data=("--train=$work/plain.jsonl" "--dev=$work/plain.jsonl,$work/long.jsonl" "--speeds=0.9,1.1")
says "hears the language en" "${train[@]}" "${data[@]}" --nproc=1 --out="$work/1"
"${train[@]}" "${data[@]}" --nproc=3 --out="$work/3" --stop_after_steps=2 >/dev/null
says "Resuming from" "${train[@]}" "${data[@]}" --nproc=2 --out="$work/3"
for part in final best checkpoints/step-4; do diff -r "$work"/{1,3}/$part; done
[[ $(packed "$work/1/final/generation_config.json") == *'"language":"en","task":"transcribe"'* ]] || fail "no language is stored"
if grep -q forced_decoder_ids "$work"/1/final/*config.json; then fail "a language is still forced"; fi
grep -q '"timestamps": true' "$work/1/final/config.json" || fail "timestamps are not stored"
grep -q '"score_normalization":"whisper_basic,cjk"' "$work/1/metrics.jsonl" || fail "the scores do not name their rules"

echo "A resume does not listen for the language again."
detect=("${train[@]}" --train="$work/plain.jsonl" --language=detect --out="$work/detect")
says "hears the language" "${detect[@]}" --stop_after_steps=2
[[ $("${detect[@]}" 2>&1) != *"hears the language"* && -d $work/detect/final ]] || fail "it does"

echo "The colon, which is token 25, is no longer suppressed."
[[ $(packed models/asr/testdata/whisper/generation_config.json) == *'"suppress_tokens":[1,7,8,25,'* ]]
[[ $(packed "$work/1/final/generation_config.json") == *'"suppress_tokens":[1,7,8,3'* ]] || fail "it still is"

echo "Without joining, the folder says that it has no timestamps, and gains a tokenizer.json."
"${train[@]}" --model=models/asr/testdata/whisper_en --train="$work/plain.jsonl" --nojoin_clips --freeze=model.encoder --out="$work/en" >/dev/null
says "timestamps=false" eval/evaluate --model="$work/en/final" --data="$work/long.jsonl"
says "no loss  WER" eval/evaluate "$model" --data="$work/long.jsonl"
[[ -s $work/en/final/tokenizer.json ]] || fail "there is no tokenizer.json"
refuses "knows English alone" eval/predict --model="$work/en/final" --language=de "$work/audio/long.wav"
refuses "cannot translate" eval/predict --model="$work/en/final" --task=translate "$work/audio/long.wav"

echo "Records may state their languages."
{ record 001 eins ', "language": "German"' && record 009 uno ', "locale": "es-MX"'; } >"$work/two.jsonl"
"${train[@]}" --train="$work/two.jsonl" --out="$work/two" >/dev/null
if grep -q '"language"' "$work/two/final/generation_config.json"; then fail "one of two languages is stored"; fi
says '"language":"es"' eval/predict --model="$work/two/final" --json "$work/two.jsonl"
says "is in the language de, but the model is set to en" eval/evaluate --model="$work/1/final" --data="$work/two.jsonl"
record 015 three >>"$work/two.jsonl"
refuses "two.jsonl:3: '015' has no language" "${train[@]}" --train="$work/two.jsonl" --dry_run
record 015 three ', "language": "Klingon"' >"$work/odd.jsonl"
refuses "odd.jsonl:1: '015': this model does not know" "${train[@]}" --train="$work/odd.jsonl" --dry_run
says "which the model does not know" eval/predict "$model" "$work/odd.jsonl"
says "An epoch has" "${train[@]}" --train="$work/odd.jsonl" --language=russian --dry_run

echo "What does not fit a window is named before step 1."
refuses "too long" "${train[@]}" --train="$work/long.jsonl" --out="$work/no"
record 001 "$(printf 'x%.0s' {1..35})" >"$work/wordy.jsonl"
refuses "the text has 41 tokens, and Whisper takes 40" "${train[@]}" --train="$work/wordy.jsonl" --out="$work/no"
record 001 "$(printf 'x%.0s' {1..34})" >"$work/wordy.jsonl"
says "WER" "${train[@]}" --train="$work/wordy.jsonl" --dev="$work/wordy.jsonl" --out="$work/full"
refuses "--decoder does nothing" eval/predict "$model" --decoder=attention "$work/audio/long.wav"
refuses "and may have 19" eval/predict "$model" --prompt="$(printf 'x%.0s' {1..30})" "$work/audio/long.wav"

echo "predict writes a file for each recording of a folder, and silence has no text."
for ranks in 1 2; do eval/predict "$model" --format=srt --nproc=$ranks --eval_batch_seconds=4 --out="$work/srt$ranks" "$work/audio"; done
diff -r "$work"/srt{1,2}
[[ $(cd "$work/srt1" && echo */* ./*.srt) == "a/noise.srt a/short.srt a/silence.srt ./long.srt" ]] || fail "other files are written"
[[ ! -s $work/srt1/a/silence.srt && ! -s $work/srt1/a/noise.srt ]] || fail "silence has text"
grep -q -- ' --> 00:00:0' "$work/srt1/long.srt" || fail "the long recording has no cues"
says WEBVTT eval/predict "$model" --format=vtt <"$work/audio/a/short.opus"
says '"segments":[{"start":' eval/predict "$model" --format=json --timestamps=false --num_beams=2 --prompt=timer "$work/audio/long.wav"
refuses "need --out" eval/predict "$model" --format=srt "$work/audio"

echo "So it does for a CTC model, and for corpora without transcripts."
ctc=--model=models/asr/testdata/group
mkdir "$work/kaldi"
echo "talk $work/audio/long.wav" >"$work/kaldi/wav.scp"
printf 'one talk 1 4\ntwo talk 5 9\n' >"$work/kaldi/segments"
echo '{"id": "three", "audio_filepath": "audio/a/short.opus"}' >"$work/bare.jsonl"
eval/predict $ctc --format=json --window_seconds=2 --out="$work/json" "$work/kaldi" "$work/bare.jsonl"
[[ $(cd "$work/json" && echo *) == "one.json three.json two.json" ]] || fail "the corpora give other files"
grep -q '"confidence":0' "$work/json/two.json" || fail "CTC gives no confidences"

echo "A recording that is damaged in one of its windows gets no file."
mkdir "$work/damaged"
cp "$demo/dev/000.opus" "$work/damaged/good.opus"
"${ffmpeg[@]}" -i "$work/audio/long.wav" "$work/damaged/bad.flac"
dd if=/dev/zero of="$work/damaged/bad.flac" bs=1000 seek=60 count=8 conv=notrunc status=none
eval/predict $ctc --skip_bad_records --window_seconds=2 --out="$work/texts" "$work/damaged"
[[ $(ls "$work/texts") == good.txt ]] || fail "it has one"
