#!/usr/bin/env bash
# Installs PyPI's PyTorch for CUDA 13.0 into Lockstep's cache, once, and prints its Python.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

release=2.11.0
prefix=$(third_party/conda/install.sh third_party/locks/lint.lock)
environment=$prefix-pytorch-$release
exec 9>"$environment.lock"
flock 9
if [[ ! -e $environment/.complete ]]; then
  echo "Installing PyTorch $release (5 GB) from PyPI into $environment" >&2
  "$prefix/bin/python" -m venv --clear "$environment"
  "$environment/bin/python" -m pip install --quiet --disable-pip-version-check "torch==$release" >&2
  touch "$environment/.complete"
fi
echo "$environment/bin/python"
