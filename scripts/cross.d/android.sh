# shellcheck shell=bash
# Usage: scripts/cross android
# The nearest to the NDK that Debian has: Clang and libc++ for 32- and 64-bit ARM, with the options of the Android
# presets, but against glibc. Under qemu, on lavapipe, each build then runs the demo's model and a short selftest.
source scripts/toolchain.sh
need_debian qemu-user

for name in armv7 aarch64; do
  use_platform $name
  need_zlib
  build_folder=$home/android
  cross_configure -DLITEFUSE_{CUDA,METAL,PICTURES,PYTHON,TESTS,WEBGPU}=OFF
  cross_build all
  need_mesa "$debian"
  need_demo_files "$home"
  under_qemu "$build_folder/litefuse" check "$home/selfie_segmentation.tflite" --backend vulkan
  under_qemu "$build_folder/litefuse" selftest --backend vulkan
done
