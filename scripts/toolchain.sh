# shellcheck shell=bash
# Cross compilation with Zig's Clang, which brings libc++ and each system's C headers. Source it after setup.sh.
# Everything goes into build-cross/, and each step does only what is missing.

cross=$PWD/build-cross
optimization=${LITEFUSE_CROSS_OPTIMIZATION:--O2}  # -O0 halves the time of a build that need not be fast.

# Usage: private_apt ARCHITECTURE ARGUMENT...
# apt-get with lists of its own, which add source packages and backports. It changes nothing on the system.
private_apt() {
  local folder=$cross/apt-$1
  local apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::Cache=$folder/cache"
    -o "Dir::State::Lists=$folder/lists" -o "Dir::State::status=$folder/status" -o "Dir::Etc::SourceList=$folder/sources.list"
    -o Dir::Etc::SourceParts=/dev/null -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)")
  if [[ ! -f $folder/updated ]]; then
    mkdir -p "$folder"/{lists,cache/archives}/partial
    touch "$folder/status"
    # shellcheck disable=SC2016 # apt expands these.
    apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' 'Identifier: Packages' | sort -u |
      sed 's/-updates$/-backports/; s/.*/deb & main\ndeb-src & main/' | sort -u >"$folder/sources.list"
    [[ -s $folder/sources.list ]] || { echo "Cross builds need Debian 12, after an apt-get update." >&2 && return 1; }
    "${apt[@]}" update
    touch "$folder/updated"
  fi
  "${apt[@]}" "${@:2}"
}

# Usage: need_sources PACKAGE...   Unpacks Debian's source of each into build-cross/sources/PACKAGE.
need_sources() {
  need_debian dpkg-dev
  local package download
  for package in "$@"; do
    [[ -d $cross/sources/$package ]] && continue
    say "Fetching Debian's source of $package"
    download=$cross/sources/$package.download
    rm -rf "$download" && mkdir -p "$download"
    # The release that the system has, so that FlatBuffers' headers match its flatc.
    (cd "$download" && private_apt amd64 source --download-only --only-source -t bookworm "$package" >/dev/null)
    dpkg-source -q --no-check -x "$download"/*.dsc "$download/tree" >/dev/null
    mv "$download/tree" "$cross/sources/$package"
    rm -rf "$download"
  done
}

# Usage: need_mesa amd64|arm64   Unpacks Mesa from the backports, with all that it needs, into build-cross/mesa-ARCHITECTURE.
need_mesa() {
  [[ -d $cross/mesa-$1 ]] && return
  say "Fetching Mesa for $1"
  private_apt "$1" install -dy --no-install-recommends -t bookworm-backports mesa-vulkan-drivers mesa-drm-shim >/dev/null
  local package
  for package in "$cross/apt-$1"/cache/archives/*.deb; do dpkg -x "$package" "$cross/mesa-$1.partial"; done
  mv "$cross/mesa-$1.partial" "$cross/mesa-$1"
}

# Usage: use_platform NAME   Sets `home`, the platform's folder, and writes its compilers and toolchain.cmake there.
use_platform() {
  local triple system processor
  platform=$1
  # shellcheck disable=SC2034 # scripts/wheels reads the tag.
  case $platform in
    windows) triple=x86_64-windows-gnu system=Windows processor=AMD64 conda=win-64 tag=win_amd64 ;;
    x86_64) triple=x86_64-linux-gnu.2.28 system=Linux processor=x86_64 conda=linux-64 tag=manylinux_2_28_x86_64 ;;
    aarch64) triple=aarch64-linux-gnu.2.28 system=Linux processor=aarch64 conda=linux-aarch64 tag=manylinux_2_28_aarch64 ;;
    armv7) triple=arm-linux-gnueabihf.2.28 system=Linux processor=armv7l ;;
    macos) triple=aarch64-macos.13.3 system=Darwin processor=arm64 conda=osx-arm64 tag=macosx_14_0_arm64 ;;
    *) echo "There is no platform $platform." >&2 && return 2 ;;
  esac
  need_debian cmake ninja-build python3-venv flatbuffers-compiler libstb-dev
  need_python 'ziglang==0.17.*' 'nanobind>=2.5' 'wgpu>=0.33,<0.34'
  home=$cross/$platform
  build_folder=$home/build
  mkdir -p "$home"/bin "$home"/prefix/{include,lib}
  # Debian's libzip, fmt and GoogleTest are older than these warnings.
  local zig tool flags quiet="-Wno-nullability-completeness -Wno-incompatible-function-pointer-types"
  quiet+=" -Wno-deprecated-literal-operator -Wno-character-conversion"
  zig=$(.venv/bin/python -c 'import ziglang; print(ziglang.__path__[0])')/zig
  for tool in cc c++ ar ranlib rc; do
    # By default, Zig adds debug information, and UBSan without optimization.
    flags=""
    if [[ $tool == c* ]]; then flags="-target $triple -g0 -fno-sanitize=undefined $quiet"; fi
    # Apple's math.h and <cfloat> each ask float.h for a part, but Zig's libc++ lets only the first request through.
    if [[ $tool == c++ && $platform == macos ]]; then flags+=" -D__need_float_float= -D__need_infinity_nan="; fi
    cat >"$home/bin/$tool" <<END
#!/usr/bin/env bash
# For macOS, Zig's linker takes neither bundles nor nanobind's list of the symbols that Python will supply.
set -- "\${@/#-bundle/-shared}"
set -- "\${@/#-Wl,@*.sym/-Wl,-undefined,dynamic_lookup}"
ZIG_GLOBAL_CACHE_DIR=$(printf %q "$cross/zig") exec $(printf %q "$zig") $tool $flags "\$@"
END
    chmod +x "$home/bin/$tool"
  done
  [[ -f $home/toolchain.cmake ]] || cat >"$home/toolchain.cmake" <<END
set(CMAKE_SYSTEM_NAME $system)
set(CMAKE_SYSTEM_PROCESSOR $processor)
set(LITEFUSE_CROSS_HOME "$home")
include("$PWD/cmake/cross/toolchain.cmake")
END
}

# Usage: static_library NAME FLAG... -- SOURCE...
static_library() {
  local library=$home/prefix/lib/lib$1.a objects flags=()
  [[ -f $library ]] && return
  shift
  while [[ $1 != -- ]]; do flags+=("$1") && shift; done
  objects=$(mktemp -d)
  (cd "$objects" && printf '%s\0' "${@:2}" | xargs -0 -n 1 -P "$(cores)" "$home/bin/cc" -c "$optimization" -fPIC -w "${flags[@]}")
  "$home/bin/ar" rcs "$library" "$objects"/*
  rm -r "$objects"
}

# This and the next build what CMake does not fetch, as static libraries in the platform's prefix.
need_zlib() {
  [[ -f $home/prefix/lib/libz.a ]] && return
  need_sources zlib
  cp "$cross"/sources/zlib/{zlib,zconf}.h "$home/prefix/include"
  # The flag here and libpng's math.h keep both from taking macOS for the classic Mac OS.
  static_library z -Dfdopen=fdopen -- "$cross"/sources/zlib/{adler32,compress,crc32,deflate,inffast,inflate,inftrees,trees,uncompr,zutil}.c
}

need_codecs() {
  [[ -f $home/prefix/codecs ]] && return
  need_zlib
  need_sources libpng1.6 libjpeg-turbo libexif
  say "Building libpng, libjpeg and libexif for $platform"
  local from=$cross/sources include=$home/prefix/include
  cp "$from"/libpng1.6/{png,pngconf}.h /usr/include/stb/stb_image_resize.h "$include"
  cp "$from/libpng1.6/scripts/pnglibconf.h.prebuilt" "$include/pnglibconf.h"
  static_library png -I"$include" -DPNG_ARM_NEON_OPT=0 -include math.h -- \
    "$from"/libpng1.6/png{,error,get,mem,pread,read,rio,rtran,rutil,set,trans,wio,write,wtran,wutil}.c

  # libexif's own configuration would find out only whether there is a stdint.h, and how to translate messages.
  mkdir -p "$include/libexif" "$home/exif"
  cp "$from"/libexif/libexif/exif-*.h "$include/libexif"
  echo '#include <stdint.h>' >"$include/libexif/_stdint.h"
  echo '#define GETTEXT_PACKAGE "libexif"' >"$home/exif/config.h"
  static_library exif -I"$home/exif" -I"$include" -I"$from/libexif" -- "$from"/libexif/libexif/{,*/}*.c

  cmake -S "$from/libjpeg-turbo" -B "$home/jpeg" -G Ninja --toolchain "$home/toolchain.cmake" --log-level=WARNING -Wno-dev \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_C_FLAGS=-w -DENABLE_SHARED=OFF -DWITH_SIMD=OFF -DWITH_TURBOJPEG=OFF \
    -DCMAKE_INSTALL_PREFIX="$home/prefix" -DCMAKE_C_FLAGS_RELEASE="$optimization"
  cmake --build "$home/jpeg" --parallel "$(cores)" --target jpeg-static
  cp "$home/jpeg/libjpeg.a" "$home/prefix/lib"
  cp "$home/jpeg/jconfig.h" "$from"/libjpeg-turbo/j{peglib,morecfg,error}.h "$include"
  touch "$home/prefix/codecs"
}

# Usage: need_target_python VERSION   Sets `target_python` to the folder of that Python for the platform.
need_target_python() {
  target_python=$home/python$1
  [[ -f $target_python/installed ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "Python for $platform comes from conda-forge. Install micromamba, which is a single program, on the PATH." >&2
    return 1
  fi
  say "Fetching Python $1 for $platform"
  rm -rf "$target_python"
  micromamba create --yes --quiet --prefix "$target_python" --platform "$conda" --override-channels -c conda-forge "python=$1"
  touch "$target_python/installed"
}

# Usage: cross_configure CMAKE_OPTION...   For a build in $build_folder.
# Libraries that are only headers are the system's. CMake takes the way of fetching the others, and is given Debian's
# sources for them.
cross_configure() {
  need_libraries
  need_debian googletest
  need_sources fmtlib flatbuffers libzip
  cp -ru /usr/include/{CL,CLI,nlohmann,protozero,spirv,utf8cpp,vk_video,vulkan} "$home/prefix/include"
  mkdir -p "$home/prefix/share/cmake"
  cp -ru /usr/share/cmake/{CLI11,nlohmann_json} "$home/prefix/share/cmake"
  local sources=(-DFETCHCONTENT_SOURCE_DIR_{FMT="$cross/sources/fmtlib",FLATBUFFERS="$cross/sources/flatbuffers"}
    -DFETCHCONTENT_SOURCE_DIR_{LIBZIP="$cross/sources/libzip",GOOGLETEST=/usr/src/googletest})
  say "Building for $platform in ${build_folder#"$PWD/"}"
  cmake -B "$build_folder" -G Ninja --toolchain "$home/toolchain.cmake" --log-level=WARNING -Wno-dev -Wno-deprecated \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_{C,CXX}_FLAGS_RELEASE="$optimization -DNDEBUG" -DLITEFUSE_FLATC="$(command -v flatc)" \
    -DPython_EXECUTABLE="$PWD/.venv/bin/python" "${sources[@]}" "$@"
}

# Usage: cross_build TARGET...
cross_build() { cmake --build "$build_folder" --parallel "$(cores)" --target "$@" -- -k 0; }

# Usage: configure_everything PYTHON_VERSION
configure_everything() {
  need_codecs
  need_target_python "$1"
  cross_configure -DLITEFUSE_{PYTHON,PICTURES}=ON -DLITEFUSE_TARGET_PYTHON="$target_python" \
    -DLITEFUSE_TARGET_PYTHON_VERSION="$1"
}

# Usage: make_wheel PYTHON_VERSION   Packs what is built into dist/, and sets `wheel` to the file.
make_wheel() {
  need_python 'scikit-build-core>=1' auditwheel
  local stage python=cp${1/./} abi=cp${1/./} package
  if [[ $1 == 3.12 ]]; then abi=abi3; fi
  stage=$(mktemp -d)
  git ls-files -z pyproject.toml README.md LICENSE NOTICE python/litefuse | xargs -0 cp --parents -t "$stage"
  cmake --install "$build_folder" --component python --prefix "$stage/python" >/dev/null
  # The terms of the code that only these wheels contain.
  for package in zlib libpng1.6 libjpeg-turbo libexif libzip; do
    printf '\n======== %s\n\n' "$package" && cat "$cross/sources/$package/debian/copyright"
  done >>"$stage/NOTICE"
  printf '\n======== libexif\n\n' | cat - "$cross/sources/libexif/COPYING" >>"$stage/NOTICE"
  local zig_libraries=(.venv/lib/*/site-packages/ziglang/lib)
  printf '\n======== libc++, libc++abi and libunwind\n\n' | cat - "${zig_libraries[0]}/libcxx/LICENSE.TXT" >>"$stage/NOTICE"
  if [[ $platform == windows ]]; then
    printf '\n======== mingw-w64\n\n' | cat - "${zig_libraries[0]}/libc/mingw/COPYING" >>"$stage/NOTICE"
  fi
  .venv/bin/python -m pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation --wheel-dir "$stage/dist" \
    --config-settings={wheel.cmake=false,wheel.platlib=true,wheel.py-api=,"wheel.tags=$python-$abi-$tag"} "$stage"
  mkdir -p dist
  wheel=$PWD/dist/$(basename "$stage"/dist/*.whl)
  mv "$stage"/dist/*.whl "$wheel"
  rm -r "$stage"
  if [[ $tag == manylinux* ]]; then
    local verdict
    verdict=$(.venv/bin/auditwheel show "$wheel" | paste -sd ' ')
    [[ $verdict =~ platform\ tag:\ +\"manylinux_2_([0-9]+)_ && ${BASH_REMATCH[1]} -le 28 ]] || fail "auditwheel: $verdict"
    say "auditwheel finds it fit for glibc 2.${BASH_REMATCH[1]}"
  fi
  say "Wrote ${wheel#"$PWD/"}"
}

# Usage: need_demo_files FOLDER   Puts the demo's model and portrait there.
need_demo_files() {
  .venv/bin/python examples/sample_files.py "$cross/demo"
  cp "$cross"/demo/{selfie_segmentation.tflite,grace_hopper.jpg} "$1"
}

# Usage: run_tests --full|"" N COMMAND...   Runs the tests that depend on the system, and one in N of the op cases.
run_tests() {
  local system='Files.*:BinaryCacheTest.*:Vulkan.*:Interrupt.*:Backends/DeviceTest.*:Backends/SessionTest.*'
  if [[ $1 == --full ]]; then
    "${@:3}" --gtest_brief=1
    return
  fi
  say "The tests of files, caches, devices and sessions"
  "${@:3}" --gtest_brief=1 --gtest_filter="$system"
  say "One in $2 of the op cases"
  GTEST_TOTAL_SHARDS=$2 GTEST_SHARD_INDEX=0 "${@:3}" --gtest_brief=1 --gtest_filter='*/OpCase.*'
}
