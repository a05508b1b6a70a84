# shellcheck shell=bash
# Usage: scripts/cross windows [--quick|--full]
# Builds everything for x86-64 Windows. Under Wine, on lavapipe and PoCL, it runs the tests that touch the system, a
# sample of the op cases, and then the wheel. --full runs all tests. --quick builds and runs only the command, unoptimized.
source scripts/toolchain.sh
use_platform windows
need_debian wine wine64 xvfb xauth mesa-vulkan-drivers libvulkan1 ocl-icd-libopencl1 pocl-opencl-icd xz-utils

export WINEPREFIX=$home/wine WINEDEBUG=-all LC_ALL=C.UTF-8
# NumPy needs the C library that comes with Python, since Wine's lacks its complex functions. Python's query of WMI ends
# in a function that Wine 8 lacks. After a crash, the debugger would wait for a click.
export WINEDLLOVERRIDES="mscoree,mshtml,wbemprox,winedbg.exe=;ucrtbase=n,b"
unset LITEFUSE_CACHE_DIR  # The usual folder lies within the Wine prefix.
# Wine's Vulkan needs an X server, and its services keep the first one that they see. Python there starts only if its
# standard streams are pipes.
windows() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  true | xvfb-run -a bash -c 'wine "$@"; status=$?; wineserver --kill; wineserver --wait; exit $status' wine "$@" 2>&1 | cat
}
if [[ ! -f $WINEPREFIX/ready ]]; then
  say "Setting up Wine in ${WINEPREFIX#"$PWD/"}"
  xvfb-run -a bash -c 'wine wineboot --init && wine winecfg -v win10 && wineserver --wait'
  touch "$WINEPREFIX/ready"
fi
folder="$home/un dossier à côté 模型"
rm -rf "$folder" && mkdir "$folder"

if [[ ${1-} == --quick ]]; then
  need_zlib
  optimization=-O0
  cross_configure -DLITEFUSE_PYTHON=OFF -DLITEFUSE_PICTURES=OFF
  cross_build litefuse
  need_demo_files "$folder"
  windows "$home/build/litefuse.exe" check "Z:$folder/selfie_segmentation.tflite" --backend vulkan
  exit
fi

configure_everything 3.12
cross_build all
windows "$home/build/litefuse.exe" devices | tee "$home/devices"
for driver in llvmpipe pthread; do
  grep -q $driver "$home/devices" || fail "Wine does not reach the driver $driver."
done
run_tests "${1-}" 16 windows "$home/build/litefuse_tests.exe"

say "The wheel, from a folder with spaces and accents"
make_wheel 3.12
rm -rf "$folder/python" && cp -al "$target_python" "$folder/python"
.venv/bin/python -m pip install --quiet --disable-pip-version-check --target "$folder/python/Lib/site-packages" --upgrade \
  --no-compile --platform win_amd64 --python-version 3.12 --only-binary :all: pip numpy ai-edge-litert
windows "$folder/python/python.exe" -m pip install --no-index --no-deps --disable-pip-version-check "Z:$wheel"
need_demo_files "$folder"
windows "$folder/python/python.exe" tests/wheel/installed.py "Z:$folder" vulkan opencl
windows "$home/build/run_model_c.exe" "Z:$cross/demo/selfie_segmentation.tflite"
