# shellcheck shell=bash
# Usage: scripts/cross aarch64 [--full]
# Builds everything for 64-bit ARM Linux. Under qemu, on lavapipe, it runs the tests that touch the system, a sample of
# the op cases, and then the wheel. --full runs all tests, which takes hours.
source scripts/toolchain.sh
use_platform aarch64
need_debian qemu-user
configure_everything 3.12
cross_build all
need_mesa arm64

# Without a PATH, the tests leave out the CUDA emulator, which would compile kernels for this machine.
arm() {
  qemu-aarch64 -L "$cross/mesa-arm64" -cpu cortex-a72 -E PATH= -E "LITEFUSE_CACHE_DIR=$home/cache" \
    -E "VK_ICD_FILENAMES=$(echo "$cross"/mesa-arm64/usr/share/vulkan/icd.d/lvp_icd*.json)" "$@"
}
arm "$home/build/litefuse" devices | tee "$home/devices"
grep -q llvmpipe "$home/devices" || fail "qemu does not reach lavapipe."
run_tests "${1-}" 32 arm "$home/build/litefuse_tests"

say "The wheel"
make_wheel 3.12
rm -rf "$home/packages"
.venv/bin/python -m pip install --quiet --disable-pip-version-check --target "$home/packages" --no-compile \
  --platform "$tag" --python-version 3.12 --only-binary :all: "$wheel"
need_demo_files "$home"
arm -E "PYTHONPATH=$home/packages" "$target_python/bin/python3.12" tests/wheel/installed.py "$home"
