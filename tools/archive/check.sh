#!/usr/bin/env bash
# Unpacks the archive elsewhere, and checks that it needs nothing but glibc and gives the
# checkout's bits.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source trainer/tests/test_helpers.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

tools/bazel run //tools:dist -- --out="$work/lockstep.tar.gz"
tar -xzf "$work/lockstep.tar.gz" -C "$work"
root="$work/moved here"
mv "$work/lockstep" "$root"

glibc='/(ld-linux-x86-64|lib(c|dl|m|pthread|resolv|rt))\.so'
for binary in "$root"/bin/* "$root"/lib/liblockstep_*; do
  if ldd "$binary" | grep '=>' | grep -vF "$root/" | grep -vE "$glibc"; then
    fail "$binary loads that from outside the archive"
  fi
done
for program in "$root"/bin/*; do
  if ldd "$program" | grep -E 'libav|libarrow'; then fail "$program loads that at its start"; fi
  "$program" --version | grep "$(git rev-parse --short=12 HEAD).*LibTorch" >/dev/null ||
    fail "$program does not name the commit and LibTorch"
  if "$program" --help | grep bazel; then fail "$program speaks of Bazel"; fi
done
if grep -rlF "$(dirname "$(third_party/conda/install.sh third_party/locks/cpu.lock)")" "$root"; then
  fail "those files hold the path of the cache"
fi

"$(third_party/conda/install.sh third_party/locks/ffmpeg.lock)/bin/ffmpeg" -nostdin -v error \
  -i trainer/demo/speech/dev/000.opus -f mp4 "$work/beside.wav"
cp data/records/testdata/speech-plain.parquet "$work"
says "5 usable utterances" env -i "$root/bin/lockstep-check-data" "$work/speech-plain.parquet"

for model in conformer-tiny t5-tiny; do
  run=("--model=$model" --max_steps=4 --device=cpu)
  tools/bazel run //trainer:train -- "${run[@]}" --nproc=1 --out="$work/$model-checkout" >/dev/null
  env -i "$root/bin/lockstep-train" "${run[@]}" --nproc=2 --out="$work/$model" >/dev/null
  diff -r "$work/$model"{,-checkout}/final
done
echo "The archive stands alone, and gives the checkout's bits."
