# shellcheck shell=bash
# Usage: scripts/cross macos
# Compiles and links everything for macOS on arm64, and packs the wheel. Nothing here can run it, so it checks what the
# files import and export.
source scripts/toolchain.sh
use_platform macos
need_debian llvm
configure_everything 3.12
cross_build all

# Usage: check_binary FILE SYMBOL
check_binary() {
  local file=$home/build/$1 libraries
  [[ $(llvm-objdump --macho --private-header "$file") == *ARM64* ]] || fail "$1 is not for arm64."
  # Metal and the other drivers are loaded at run time. A library lists its own name too.
  libraries=$(llvm-objdump --macho --dylibs-used "$file" | grep -v -e ':$' -e /libSystem.B.dylib -e "$(basename "${1%%.*}")" || true)
  [[ -z $libraries ]] || fail "$1 needs more than the system's C library: $libraries"
  [[ $(llvm-objdump --macho --exports-trie "$file") == *" _$2"* ]] || fail "$1 does not export $2."
}
check_binary litefuse main
check_binary liblitefuse.dylib litefuse_set_cache_folder
check_binary liblitefuse_delegate.so tflite_plugin_create_delegate
check_binary python/litefuse/_native.abi3.so PyInit__native
check_binary python/litefuse/_command.abi3.so PyInit__command
make_wheel 3.12
