#!/bin/sh
# Needs rocThrust, which stands for the libraries of a later layer.
here=$(dirname "$0") out=$(mktemp -d) status=0

try() {
  name=$1
  shift
  if "$@" >"$out/log" 2>&1; then
    echo "$name: passed"
  else
    cat "$out/log"
    echo "$name: failed"
    status=1
  fi
}
compile() { "$@" --offload-arch=gfx90a -x hip "$here/kernel.cpp" -o "$out/kernel" && "$out/kernel"; }
find_tools() { (cd /opt/rocm && for tool; do "$tool" --version || exit; done); }
link_on_host() {
  g++ -D__HIP_PLATFORM_AMD__ -isystem /opt/rocm/include "$here/host.cpp" -o "$out/host" \
    -L/opt/rocm/lib -lamdhip64 /opt/rocm/lib/libamdhip64.so && "$out/host"
}
build() {
  folder=$(mktemp -d)
  cmake -S "$1" -B "$folder" -DCMAKE_HIP_ARCHITECTURES=gfx90a && cmake --build "$folder" &&
    ! readelf -d "$folder/kernel" | grep PATH
}

try hipcc compile "$ROCM_PATH/bin/hipcc"
try no-variable compile env -u ROCM_PATH /opt/rocm/bin/hipcc
try rocm-path compile amdclang++ --rocm-path=/opt/rocm --hip-link
try tools find_tools bin/hipconfig llvm/bin/clang++ lib/llvm/bin/clang++ llvm/bin/amdclang++
try version grep "^$(hipconfig --version | cut -d. -f1,2)\.[0-9]" /opt/rocm/.info/version
try host link_on_host
try packages build "$here"
try module build "$here/module"
exit $status
