#!/usr/bin/env bash
# Runs a Python module of this package with a locked interpreter, from the user's folder.
#
#   run_python.sh PYTHON MODULE [ARGUMENT...]
set -euo pipefail

python=$(readlink -f "$1")
export LOCKSTEP_RUNFILES=$PWD PYTHONPATH=$PWD PYTHONNOUSERSITE=1 PYTHONDONTWRITEBYTECODE=1 PYTHONSAFEPATH=1
cd "${BUILD_WORKING_DIRECTORY:-.}"
exec "$python" -m "${@:2}"
