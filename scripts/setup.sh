# shellcheck shell=bash
# Set-up that the scripts share. Source it from the repository's root. Each step does only what is missing, and says so.

say() { printf '==> %s\n' "$*"; }
fail() { echo "$*" >&2 && exit 1; }
cores() { echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}"; }

# Usage: need_debian PACKAGE...
need_debian() {
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian or Ubuntu. Going on as if the equivalents of these were installed: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    as_root=(sudo)
    command -v sudo >/dev/null || { echo "As root, run: apt-get install ${missing[*]}" >&2 && return 1; }
  fi
  say "Installing with apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq || say "Some package lists could not be updated."
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Usage: need_python REQUIREMENT...
need_python() {
  if [[ ! -x .venv/bin/pip ]]; then
    say "Making a virtual environment in .venv"
    python3 -m venv .venv
  fi
  local pip=(.venv/bin/python -m pip install --quiet --disable-pip-version-check)
  "${pip[@]}" --no-index "$@" 2>/dev/null && return
  say "Installing into .venv with pip: $*"
  "${pip[@]}" "$@"
}

# Usage: need_conda NAME PACKAGE...   Installs packages from conda-forge into build-tools/NAME, for `in_conda`.
need_conda() {
  local home=$PWD/build-tools/$1
  [[ $(cat "$home/installed" 2>/dev/null) != "${*:2}" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "${*:2} must come from conda-forge. Install micromamba, which is a single program, on the PATH." >&2
    return 1
  fi
  say "Installing into build-tools/$1 with micromamba: ${*:2}"
  rm -rf "$home"
  micromamba create --yes --quiet --prefix "$home" --override-channels -c conda-forge "${@:2}"
  echo "${*:2}" >"$home/installed"
}

# Usage: in_conda NAME COMMAND...
in_conda() { micromamba run --prefix "$PWD/build-tools/$1" "${@:2}"; }

need_typescript() { need_conda typescript typescript=5.9 biome=2.4; }

# What any build needs.
need_libraries() {
  need_debian g++ cmake ninja-build python3-dev python3-venv libfmt-dev libflatbuffers-dev flatbuffers-compiler \
    libcli11-dev nlohmann-json3-dev libzip-dev libutfcpp-dev libpng-dev libjpeg-dev libexif-dev libstb-dev \
    libprotozero-dev libvulkan-dev spirv-headers opencl-c-headers
}

# Usage: build TESTS TARGET..., where TESTS is ON or OFF. The package is then importable from build/python.
build() {
  need_libraries
  need_debian ocl-icd-libopencl1 pocl-opencl-icd
  need_python 'nanobind>=2.5' 'numpy>=1.23' 'wgpu>=0.33,<0.34'
  say "Building in build/ (a few minutes the first time)"
  local first_time=()
  if [[ ! -f build/CMakeCache.txt ]]; then
    first_time=(-G Ninja)
    if command -v ccache >/dev/null; then first_time+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  fi
  cmake -B build ${first_time[@]+"${first_time[@]}"} --log-level=WARNING -DLITEFUSE_TESTS="$1" -DLITEFUSE_PYTHON=ON \
    -DPython_EXECUTABLE="$PWD/.venv/bin/python"
  cmake --build build --parallel "$(cores)" --target "${@:2}"
  export PYTHONPATH=$PWD/build/python
}

# Usage: build_sanitized TARGET..., in build-sanitize/.
build_sanitized() {
  need_debian clang-16 libclang-rt-16-dev cmake ninja-build libfmt-dev libflatbuffers-dev flatbuffers-compiler \
    libgtest-dev nlohmann-json3-dev libzip-dev libprotozero-dev libvulkan-dev spirv-headers opencl-c-headers
  say "Building with ASan and UBSan in build-sanitize/"
  cmake -B build-sanitize -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER="$(command -v clang++-16 || echo clang++)" \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O1 -DLITEFUSE_SANITIZE=ON -DLITEFUSE_UNITY=ON -DLITEFUSE_LIBRARIES=OFF \
    -DLITEFUSE_CLI=OFF
  cmake --build build-sanitize --parallel "$(cores)" --target "$@"
}
