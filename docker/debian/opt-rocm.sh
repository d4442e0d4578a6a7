#!/bin/sh
# Gives a distribution's ROCm, which lies under /usr, the layout of AMD's /opt/rocm, made of links.
# apt runs this again after each change, so that it holds for the packages of later layers too.
# It replaces nothing that someone else has put there.
set -eu
top=/opt/rocm
[ -d /usr/include/hip ] && command -v dpkg-query >/dev/null || exit 0
[ ! -e $top ] || [ "$(realpath -m $top/include/hip)" = /usr/include/hip ] || exit 0
umask 022
echo "DPkg::Post-Invoke { \"sh $0\"; };" >/etc/apt/apt.conf.d/60opt-rocm

link() { # TARGET NAME
  if [ -e "$1" ] && [ ! -e "$2" ]; then
    mkdir -p "${2%/*}" && ln -sfnT "$1" "$2"
  fi
}

# A CMake package finds its prefix from its own path, so a link to it would mislead it.
forward() { # FILE NAME
  if [ ! -e "$2" ]; then
    mkdir -p "${2%/*}" && echo "include(\"$1\") # $0" >"$2"
  fi
}

# What led to a package that is gone now.
mkdir -p $top/.info
find $top -xtype l -lname '/usr/*' -delete
grep -rlF --include='*.cmake' "# $0" $top | xargs -r rm

# Only ROCm's own files. With -isystem, a link to all of /usr/include would break #include_next.
dpkg-query -Wf '${db:Status-Status} ${binary:Package} ${Homepage}\n' |
  awk '$1 == "installed" && tolower($3) ~ /[\/.](rocm|radeonopencompute)/ { print $2 }' |
  xargs -r dpkg-query -L |
  sed -nE 's,^(/usr/(lib/[^/]+-gnu|lib|share)/(cmake/[^/]+/.+\.cmake))$,\1 lib/\3,p
           s,^(/usr/(bin|include|libexec)/([^/]+))$,\1 \2/\3,p
           s,^(/usr/lib/[^/]+-gnu/([^/]+))$,\1 lib/\2,p
           s,^(/usr/share/((roc|hip|amd|miopen)[^/]*))$,\1 share/\2,p' |
  sort -u | while read -r file name; do
  case $name in
  lib/cmake | lib/pkgconfig) ;; # All packages share these.
  lib/cmake/*) forward "$file" "$top/$name" ;;
  *) link "$file" "$top/$name" ;;
  esac
done

# The compiler is the one that hipcc calls. Told of /opt/rocm, hipcc looks for it in lib/llvm-N.
clang=$(dpkg-query -Wf '${Depends}' hipcc 2>/dev/null | grep -oE 'clang-[0-9]+' | head -n 1)
if [ -n "$clang" ]; then
  llvm=/usr/lib/llvm-${clang#clang-}
  for name in llvm lib/llvm "lib/${llvm##*/}"; do
    link "$llvm" "$top/$name"
  done
  for prefix in $top /usr "$llvm"; do
    link "$llvm/lib/clang/${clang#clang-}/amdgcn" "$prefix/amdgcn"
  done
  for tool in clang clang++ clang-cl clang-cpp lld; do
    link "$llvm/bin/$tool" "$llvm/bin/amd$tool"
    link "$llvm/bin/$tool" "$top/bin/amd$tool"
  done
  link "$llvm/bin/clang++" "$llvm/bin/clang++-${clang#clang-}" # As hipconfig 5.7 calls it.
  link "$llvm/bin/amdgpu-arch" $top/bin/amdgpu-arch
  link "$llvm/bin/offload-arch" $top/bin/offload-arch
fi

version=$(dpkg-query -Wf '${source:Upstream-Version}' libamdhip64-dev 2>/dev/null |
  grep -oE '^[0-9.]+') || exit 0
echo "$version-0" | tee $top/.info/version >$top/.info/version-dev
if [ "${version%%.*}" -lt 6 ]; then # Until then, AMD kept the folder that HIP once had to itself.
  for name in bin include lib; do
    link $top/$name $top/hip/$name
  done
  link $top/lib/cmake/hip $top/hip/cmake
fi
