#!/usr/bin/env bash
# Writes valid inputs for each fuzzer into a folder of its name under $1.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
out=$(readlink -f "$1")
mkdir -p "$out/files"
cd "$out/files"

# Packs the files after $1 into one input of that fuzzer.
seed() {
  mkdir -p "$out/$1"
  for file in "${@:2}"; do printf '\n==> %s\n' "${file##*/}" && cat "$file"; done >"$(mktemp -p "$out/$1")"
}

# Writes the text $2, with its escapes, to the file $1.
put() { printf '%b' "$2" >"$1"; }

put a.wav 'RIFF\0\0\0\0WAVEfmt \x10\0\0\0\x01\0\x02\0\xe8\x03\0\0\xa0\x0f\0\0\x04\0\x10\0data\0\0\0\0'
printf '%0200d' 0 >>a.wav
cp a.wav 1-2-3.flac
recording='{"id":"r","sources":[{"type":"file","channels":[0,1],"source":"a.wav"}],"transforms":[{"name":"Speed","kwargs":{"factor":1.1}}]}'
supervision='{"id":"s","recording_id":"r","channel":1,"start":0,"duration":0.02,"text":"x","speaker":"p"}'
put recordings.jsonl "$recording"
put supervisions.jsonl "$supervision"
put cuts.json "[{\"id\":\"c\",\"start\":0.01,\"duration\":0.03,\"channel\":[0,1],\"supervisions\":[$supervision],\"recording\":$recording}]"
put nemo.jsonl '{"audio_filepath":"a.wav","text":"Don\xe2\x80\x99t, 3.5 天 气","offset":0.01,"duration":0.02,"channel":0}\n{"key":1,"wav":"a.wav","txt":"","start":0,"end":0.03}'
put brain.json '{\n"u":{"wav":{"file":"{root}/a.wav","start":1,"stop":30},"words":"x","spk_id":"s"}}'
put brain.csv 'ID;wav;start;stop;wrd\r\nu;.\\a.wav;0;20;"x ""y"""\r\n'
put voice.tsv 'client_id\tpath\tsentence\ns\ta.wav\t"x\n'
put metadata.csv 'a|X|x\n'
put 1-2.trans.txt '1-2-3 X\n'
put wav.scp 'r a.wav\nq w.ark:0\nc flac -c -d -s 1-2-3.flac |\n'
put segments 'u r 0 0.03 1\nv q 0.01 -1\nw c 0 0.01\n'
put text 'u x\nv\nw y\n'
put utt2spk 'u s\nv s\nw t\n'
put a.txt 'x y'
tar --blocking-factor=1 -cf s.tar a.txt a.wav
put data.list 's.tar\nnemo.jsonl\n'
for name in cuts.json nemo.jsonl brain.json brain.csv voice.tsv metadata.csv; do seed manifests $name a.wav; done
seed manifests supervisions.jsonl recordings.jsonl a.wav
seed manifests 1-2.trans.txt 1-2-3.flac
seed manifests wav.scp segments text utt2spk a.wav 1-2-3.flac
seed manifests data.list s.tar nemo.jsonl a.wav

put t.csv 'A title\nid,document,summary\n1,"a\nb ""c""",d\n'
put t.tsv '\xff\xfet\0e\0x\0t\0\t\0s\0u\0m\0m\0a\0r\0y\0\n\0a\0\t\0\x3d\xd8\0\xde\n\0'
put t.json '[{"paper_id":"1","source":["a","b"],"target":["c","d"]},\n{"dialogue":"a","summary1":"b","summary2":"c"}]'
put t.jsonl '{"id":1,"text":["a b","c"],"reference":"a","summary":"d"}\n'
put t.source 'a\nb\n'
gzip -kf t.csv
for name in t.csv t.csv.gz t.tsv t.json t.jsonl text; do seed tables $name; done
cp t.source t.target
seed tables t.source t.target
put ref.txt 'a { b / c { d / @ } } e (s-1)\nf (s-2)\n'
put hyp.txt 'path\tpred_text\ns-2\tf\ns-1\ta c e\n'
seed tables ref.txt hyp.txt
seed tables "$root"/data/records/testdata/summaries.parquet
for file in "$root"/data/records/testdata/speech-*; do seed manifests "$file"; done

ffmpeg=$("$root/third_party/conda/install.sh" "$root/third_party/locks/ffmpeg.lock")/bin/ffmpeg
for name in t.{mp3,m4a,aac,webm,wma,ogg,opus,flac,aiff,caf,au,w64}; do
  rate=12k
  [[ $name != t.wma ]] || rate=24k
  "$ffmpeg" -nostdin -v fatal -f lavfi -i sine=r=8000:d=3 -b:a $rate -fs 6000 "$name"
  seed audio "$name"
  cat "$name" "$name" >joined
  seed audio joined
done
seed audio a.wav

header='{"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]},"b":{"dtype":"BF16","shape":[1,2],"data_offsets":[8,12]},"c":{"dtype":"F16","shape":[2],"data_offsets":[12,16]}}'
put model.safetensors "\\x$(printf %x ${#header})\\0\\0\\0\\0\\0\\0\\0${header}0123456789abcdef"
cp model.safetensors part
put model.safetensors.index.json '{"weight_map":{"a":"part","b":"part"}}'
seed safetensors model.safetensors
seed safetensors part model.safetensors.index.json

for checkpoint in "$root"/trainer/testdata/format-*/checkpoints/*; do
  put optimizer.safetensors ''
  seed checkpoints "$checkpoint"/{state,checksums,config}.json optimizer.safetensors
  seed configs "$checkpoint"/*.json
done

for folder in "$root"/models/*/testdata/*/; do seed configs "$folder"*.json; done
put config.json '{"ctc_weight":0.3,"decoder":"attention","normalize_text":"lower,cjk","num_beams":3,"decoder_blocks":1,"attention_loss_per":"token"}'
# shellcheck disable=SC2016
put a.flags '# A comment\n--text="a b"\\ ${HOME} --choice # c\n--number 1e3\n--nochoice\n--flagfile=a.flags\n'
seed configs config.json
seed configs a.flags
