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

  cross:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        target: [windows, aarch64, macos, android, web]
    steps:
      - name: Install git
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - name: Let git read a checkout that the runner's user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: scripts/cross ${{ matrix.target }}

  wheels:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        platform: [x86_64, aarch64, windows, macos]
    steps:
      - name: Install git
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - name: Let git read a checkout that the runner's user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: scripts/wheels ${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.platform }}
          path: dist/*.whl

  # Each wheel on its own system.
  installed-wheels:
    needs: wheels
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {platform: x86_64, runner: ubuntu-latest, backend: cpu}
          - {platform: aarch64, runner: ubuntu-24.04-arm, backend: cpu}
          - {platform: windows, runner: windows-latest, backend: cpu}
          - {platform: macos, runner: macos-latest, backend: cpu}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v4
        with:
          name: wheels-${{ matrix.platform }}
          path: dist
      - name: Run the demo's model
        run: |
          python -m pip install dist/*-abi3-*.whl
          python examples/sample_files.py samples
          python tests/wheel/installed.py samples ${{ matrix.backend }}

  msvc:
    runs-on: windows-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Build the command, the library and the delegate
        run: |
          vcpkg install zlib --triplet x64-windows-static-md
          cmake -B build --toolchain "$VCPKG_INSTALLATION_ROOT/scripts/buildsystems/vcpkg.cmake" \
            -DVCPKG_TARGET_TRIPLET=x64-windows-static-md -DLITEFUSE_PICTURES=OFF -DLITEFUSE_TESTS=OFF -DLITEFUSE_UNITY=ON
          cmake --build build --config Release --parallel
      - name: Run a model
        run: |
          python examples/sample_files.py samples
          build/Release/litefuse.exe bench samples/selfie_segmentation.tflite --backend cpu --runs 1

  ndk:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        preset: [android-arm64, android-armv7]
    steps:
      - uses: actions/checkout@v4
      - name: Build with the runner's NDK
        run: cmake --preset ${{ matrix.preset }} && cmake --build --preset ${{ matrix.preset }}
