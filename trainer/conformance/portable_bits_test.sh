#!/usr/bin/env bash
# Trains each case for 100 steps with dropout and augmentation, and compares a hash of its models
# and its log with the one in hashes.txt. Every x86-64 processor with AVX2 and FMA must give those.
#
#   portable_bits_test.sh [--renew | --emulate=CPU] [CASE...]
#
# --renew writes the hashes anew. --emulate runs under qemu-x86_64, as a Haswell or an EPYC-Rome.
set -euo pipefail
source trainer/tests/test_helpers.sh

train=("$PWD/trainer/train")
mode=
if [[ ${1:-} == --* ]]; then mode=$1 && shift; fi
[[ $mode != --emulate=* ]] || train=(qemu-x86_64 -cpu "${mode#*=}" "${train[@]}")
if ! grep -qw avx2 /proc/cpuinfo && [[ $mode != --emulate=* ]]; then
  echo "This processor has no AVX2, so its bits are its own."
  exit
fi
work=$(mktemp -d "${TEST_TMPDIR:-/tmp}/portable.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd trainer/conformance
unset BUILD_WORKING_DIRECTORY
cases=("$@")
if ((${#cases[@]} == 0)); then cases=(*.flags llama+lora) && cases=("${cases[@]%.flags}"); fi

# Prints the hash of the case $1, with the flags that follow.
hash_of() {
  local own=(--dev=summaries.jsonl) out=$work/run
  case $1 in
    *conformer* | *whisper*) own=(--dev=clips.jsonl '--speeds=0.9,1,1.07' --frequency_masks=2 --time_masks=2) ;;
    *wav2vec2* | hubert) own=(--dev=clips.jsonl '--speeds=0.9,1,1.07' --mask_time_prob=0.2) ;;
    *+lora) own+=(--lora_rank=4 --lora_dropout=0.1) ;;
  esac
  rm -rf "$out"
  "${train[@]}" --flagfile="${1%+*}.flags" "${own[@]}" --device=cpu --max_steps=100 --warmup_steps=10 \
    --learning_rate=0.003 --schedule=cosine --dropout=0.1 --micro_batches=1 --micro_batch_examples=2 \
    --eval_every=50 --keep_best=2 --log_every=1 --nproc=1 --out="$out" "${@:2}" >"$work/log" 2>&1 ||
    fail "$1 does not train:"$'\n'"$(<"$work/log")"
  drop_timings "$out/metrics.jsonl"
  # The hash covers the numbers of the steps, and not what is only shown beside them.
  sed -i '/^{"step":0,/d; s/,"sample_outputs":.*/}/' "$out/metrics.jsonl"
  cat "$out"/{final,average}/model.safetensors "$out/metrics.jsonl" | sha256sum | cut -c1-16
}

# Requires the stored hash of the case $1, with the flags that follow.
check() {
  local hash
  hash=$(hash_of "$@")
  grep -qx "$1 $hash" hashes.txt ||
    fail "$* gives $hash. After an intended change, run: tools/bazel run //trainer/conformance:portable_bits_test -- --renew"
}

for case in "${cases[@]}"; do
  if [[ $mode == --renew ]]; then
    hash=$(hash_of "$case")
    echo "$case $hash" >>"$work/hashes.txt"
    continue
  fi
  check "$case"
  if [[ -z $mode ]]; then
    # Threads that spin would take the cores from each other.
    export OMP_WAIT_POLICY=passive
    check "$case" --threads=2
    # These make LibTorch, MKL and the C library compute as on another processor.
    ATEN_CPU_CAPABILITY=default MKL_CBWR=COMPATIBLE GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-FMA \
      check "$case" --threads=3
  fi
  echo "$case has the stored bits"
done
if [[ $mode == --renew ]]; then
  sort -suk1,1 "$work/hashes.txt" hashes.txt -o "$work/hashes.txt"
  cp "$work/hashes.txt" "$BUILD_WORKSPACE_DIRECTORY/trainer/conformance/hashes.txt"
fi
