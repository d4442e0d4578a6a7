// A stand-in for RCCL, which Debian has not built for HIP 6. TensorFlow links these functions, and
// calls them only for collectives between GPUs.
#include <stdio.h>
#include <unistd.h>

#define STAND_IN(name)                                                                   \
  void name(void) {                                                                      \
    fputs("error: " #name " was called, but this RCCL is a stand-in. Debian's ROCm 6.4 " \
          "has none, so use another release for collectives.\n",                         \
          stderr);                                                                       \
    _exit(88);                                                                           \
  }

STAND_IN(ncclAllGather)
STAND_IN(ncclAllReduce)
STAND_IN(ncclBroadcast)
STAND_IN(ncclCommAbort)
STAND_IN(ncclCommCount)
STAND_IN(ncclCommDestroy)
STAND_IN(ncclCommGetAsyncError)
STAND_IN(ncclCommInitRank)
STAND_IN(ncclGetErrorString)
STAND_IN(ncclGetUniqueId)
STAND_IN(ncclGroupEnd)
STAND_IN(ncclGroupStart)
STAND_IN(ncclRecv)
STAND_IN(ncclReduce)
STAND_IN(ncclReduceScatter)
STAND_IN(ncclSend)
