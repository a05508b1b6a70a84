# This workflow passes actionlint, but has never run: the project has no hosted repository yet. `.ci/run` is what runs.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  # No runner has a GPU: kernels run on lavapipe, PoCL and the emulators.
  checks:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    env:
      CCACHE_DIR: /tmp/ccache
      CCACHE_MAXSIZE: 1G
    steps:
      - name: Install git and ccache
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates ccache git
      - uses: actions/checkout@v4
      - name: Let git read a checkout that the runner's user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: /tmp/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - name: Tests, sanitizers and linters
        run: .ci/run

  # With next to nothing installed, so that CMake fetches the pinned releases.
  fetched-dependencies:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - name: Install a compiler
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git g++ python3-dev python3-venv zlib1g-dev
      - uses: actions/checkout@v4
      - name: Install the package without pictures
        run: |
          python3 -m venv /tmp/venv
          /tmp/venv/bin/pip install --upgrade pip
          /tmp/venv/bin/pip install -Ccmake.define.LITEFUSE_PICTURES=OFF .
      - name: Run a model
        run: |
          python3 -c 'import lzma, sys; sys.stdout.buffer.write(lzma.open(sys.argv[1]).read())' \
            bench/hollow/mobilenet_v2.tflite.xz >/tmp/model.tflite
          /tmp/venv/bin/litefuse bench /tmp/model.tflite --backend cpu --runs 1 --output /tmp/out.npz
