#!/usr/bin/env bash
# Builds the GPU kit against an installed PyTorch, by default one that it installs from PyPI.
#
#   tools/bazel run //tools:gpu_kit -- [--out=FILE] [--torch=SITE_PACKAGES/torch]
set -euo pipefail

root=$BUILD_WORKSPACE_DIRECTORY
out=lockstep-gpu-kit.tar.gz torch=
for argument in "$@"; do
  case $argument in
    --out=?*) out=${argument#*=} ;;
    --torch=?*) torch=${argument#*=} ;;
    *)
      echo "error: '$argument' is neither --out=FILE nor --torch=SITE_PACKAGES/torch" >&2
      exit 1
      ;;
  esac
done

cd "$BUILD_WORKING_DIRECTORY"
out=$(realpath --no-symlinks -- "$out")
if [[ -z $torch ]]; then
  torch=$("$("$root/tools/kit/install_pytorch.sh")" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/torch
fi
torch=$(realpath --canonicalize-existing -- "$torch")

cd "$root"
# Without a suffix, code that does not include LibTorch comes from the ordinary build's cache.
exec tools/bazel run --config=cuda --platform_suffix= --repo_env=LOCKSTEP_LIBTORCH="$torch" \
  //tools:pack_gpu_kit -- --torch="$torch" --out="$out"
