// Debian's comgr uses a shared LLVM, and TensorFlow exports an older LLVM's symbols under the same
// names. Loaded in this way, comgr and its LLVM keep to their own. This is a part of the stand-in
// for RCCL, since each program that links TensorFlow loads that before it can use a GPU.
#include <dlfcn.h>

__attribute__((constructor)) static void load_comgr(void) {
  dlopen("libamd_comgr.so.3", RTLD_NOW | RTLD_DEEPBIND);
}
