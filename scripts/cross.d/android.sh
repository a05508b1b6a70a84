# shellcheck shell=bash
# Usage: scripts/cross android
# The nearest to the NDK that Debian has: Clang and libc++ for 32- and 64-bit ARM, with the options of the Android
# presets, but against glibc. Under qemu, both builds must generate the same kernels and compute the same result.
# No kernel runs, since lavapipe crashes on 32-bit ARM; `scripts/cross aarch64` runs them.
source scripts/toolchain.sh
need_debian qemu-user libc6-armhf-cross libc6-arm64-cross
need_python numpy

for name in armv7 aarch64; do
  use_platform $name
  need_zlib
  build_folder=$home/android
  cross_configure -DLITEFUSE_{CUDA,METAL,PICTURES,PYTHON,TESTS,WEBGPU}=OFF
  cross_build all
  need_demo_files "$home"
  command=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
  if [[ $name == armv7 ]]; then command=(qemu-arm -L /usr/arm-linux-gnueabihf); fi
  command+=("$build_folder/litefuse")
  model=$home/selfie_segmentation.tflite
  rm -rf "$build_folder/kernels"
  for target in adreno mali-g610; do
    "${command[@]}" inspect "$model" --target $target --precision f32_f16 --emit "$build_folder/kernels/$target" | tail -n 2
  done
  "${command[@]}" bench "$model" --backend cpu --runs 1 --output "$build_folder/result.npz"
done

diff -r "$cross"/{armv7,aarch64}/android/kernels
.venv/bin/python - "$cross"/{armv7,aarch64}/android/result.npz <<'END'
import sys
import numpy as np
first, second = (next(iter(np.load(path).values())) for path in sys.argv[1:])
np.testing.assert_allclose(first, second, atol=1e-4)
assert np.ptp(first) > 0
END
say "Both builds agree"
