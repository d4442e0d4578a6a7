# Usage, as a compiler launcher in a container: sh ccache_launcher.sh COMPILER ARGUMENTS
#
# ccache's direct mode spares the preprocessor, but misses a new header that hides another, or that
# __has_include asks for. So it is told the name of every file that the compiler could find outside
# the image. Only the direct mode heeds this variable, and no C, C++ or HIP compiler searches it.
top=$ROCMPORTS_BUILD_FOLDER
names=$(
  for word in "$top" /inputs "$@"; do
    case ${word#-I} in "$top"/*) continue ;; /cache/* | /inputs) ;; *) continue ;; esac
    # The libraries and programs that this build links appear in any order, and are left out.
    find -L "${word#-I}" \( -name .git -o -name CMakeFiles \) -prune -o -type f \
      ! \( -newer "$top" \( -name 'lib*.a' -o -name 'lib*.so' -o -name 'lib*.so.[0-9]*' \
      -o -name '.ninja_*' -o -perm -u+x ! -name '*.*' \) \) -print 2>/dev/null | LC_ALL=C sort
  done | sha256sum
)
unset CCACHE_NODIRECT
OBJCPLUS_INCLUDE_PATH=${OBJCPLUS_INCLUDE_PATH:+$OBJCPLUS_INCLUDE_PATH:}/${names%% *} exec ccache "$@"
