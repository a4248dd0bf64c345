#!/usr/bin/env bash
# Builds the classify example outside the checkout, as a user would, and runs it.
#   check_classify.sh install|tarball|deb|pkg-config BUILD_DIR
#   check_classify.sh fetch [CMAKE_OPTION...]      builds the library again, from the last commit
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
way=${1:?say how to get the library}
build_dir=${2:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/job" "$work/unpacked"
cp "$root"/examples/classify/*.[ch]pp "$root/tests/package/classify/CMakeLists.txt" "$work/job"

build_with_cmake() {
  cmake -S "$work/job" -B "$work/build" -DCMAKE_RUNTIME_OUTPUT_DIRECTORY="$work" "$@"
  cmake --build "$work/build" --parallel "$(nproc)"
}

install_and_move() {
  cmake --install "$build_dir" --component Unspecified --prefix "$work/staging"
  mv "$work/staging" "$work/prefix"
}

case $way in
  install)
    install_and_move
    if [[ -x $build_dir/bin/spillway-bench ]]; then
      "$work/prefix/bin/spillway-bench" info --devices cpu | grep '^transport: '
    fi
    build_with_cmake -DCMAKE_PREFIX_PATH="$work/prefix"
    ;;
  tarball)
    cpack --config "$build_dir/CPackConfig.cmake" -G TGZ -B "$work/packages"
    tar -xf "$work"/packages/*.tar.gz -C "$work/unpacked" --strip-components 1
    build_with_cmake -DCMAKE_PREFIX_PATH="$work/unpacked"
    ;;
  deb)
    command -v dpkg-shlibdeps >/dev/null || exit 77
    cpack --config "$build_dir/CPackConfig.cmake" -G DEB -B "$work/packages"
    dpkg-deb --field "$work"/packages/*.deb Depends | grep libtbb
    dpkg-deb --extract "$work"/packages/*.deb "$work/unpacked"
    build_with_cmake -DCMAKE_PREFIX_PATH="$work/unpacked/usr"
    ;;
  pkg-config)
    command -v pkg-config >/dev/null || exit 77
    install_and_move
    PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name spillway.pc)")
    export PKG_CONFIG_PATH
    read -ra flags <<<"$(pkg-config --cflags --libs spillway fmt zlib)"
    "${CXX:-c++}" -std=c++20 "$work"/job/*.cpp -o "$work/classify" "${flags[@]}" \
      -Wl,-rpath,"$(pkg-config --variable libdir spillway)"
    ;;
  fetch)
    build_with_cmake -DSPILLWAY_URL="file://$root" \
      -DSPILLWAY_COMMIT="$(git -C "$root" rev-parse HEAD)" "${@:2}"
    ;;
  *)
    echo "no way called $way" >&2
    exit 2
    ;;
esac

# Two classes that a line separates.
for ((i = 0; i < 200; ++i)); do
  echo "$((i % 2 * 10 + i % 3)),$((i % 7)),$((i % 2))"
done >"$work/points.csv"
SPILLWAY_DEVICES=cpu "$work/classify" "$work/points.csv" | grep -Fx 'test accuracy: 1.0000'
