# Usage, as a compiler launcher in a container: sh ccache_launcher.sh COMPILER ARGUMENTS
#
# ccache's direct mode spares the preprocessor, but misses a new header that hides another, or that
# __has_include asks for. So it is told the name of every file that the compiler could find outside
# the image. Only the direct mode heeds this variable, and no C, C++ or HIP compiler searches it.
names=$(
  for word in "$CCACHE_BASEDIR" /inputs "$@"; do
    case ${word#-I} in "$CCACHE_BASEDIR"/*) continue ;; /cache/* | /inputs) ;; *) continue ;; esac
    # Objects, libraries and programs come and go during the build, and nothing includes them.
    find -L "${word#-I}" \( -name .git -o -name CMakeFiles \) -prune -o -type f \
      ! -name '*.[oda]' ! -name '*.so*' ! -name '.ninja*' \( -name '*.*' -o ! -perm -u+x \) \
      -printf '%P\n' 2>/dev/null | LC_ALL=C sort
  done | sha256sum
)
unset CCACHE_NODIRECT
OBJCPLUS_INCLUDE_PATH=${OBJCPLUS_INCLUDE_PATH:+$OBJCPLUS_INCLUDE_PATH:}/${names%% *} exec ccache "$@"
