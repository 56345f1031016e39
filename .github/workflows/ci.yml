name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # tools/checks/check_example clones this checkout.
          fetch-depth: 0
          persist-credentials: false
      - name: Make room for the CUDA libraries
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Allow the namespaces of Bazel's sandbox and of the two-node check
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/cache@v4
        with:
          path: ~/.cache/lockstep/disk
          key: bazel-${{ hashFiles('third_party/locks/*') }}-${{ github.sha }}
          restore-keys: bazel-${{ hashFiles('third_party/locks/*') }}-
      - run: .ci/run
