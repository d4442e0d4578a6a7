// Makes, under an older runtime, the requests of ROCm 7.14 to 10.2. The status is 0 if all went well.
// It imitates these files of ROCm/rocm-systems:
//   buffers  libhsakmt's fmm.c and memory.c, and ROCr's amd_kfd_driver.cpp
//   blits    CLR's blitcl.cpp
//   packet   CLR's rocvirtual.cpp
#include <drm/amdgpu_drm.h>
#include <fcntl.h>
#include <hip/hip_runtime.h>
#include <hsa/hsa.h>
#include <linux/kfd_ioctl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#define CHECK(condition) \
  if (!(condition)) std::printf("line %d: %s\n", __LINE__, #condition), std::fflush(stdout), _exit(1)
#define TRY(call) CHECK(!(call))

using u32 = uint32_t;
using u64 = uint64_t;
using Bytes = std::vector<char>;

// A buffer is allocated by /dev/kfd, which lets go of it as soon as a render node has it.
static void buffers() {
  const u64 size = 2 << 20;
  const u32 gpu = 1000;
  int kfd = open("/dev/kfd", O_RDWR);
  int nodes[] = {open("/dev/dri/renderD128", O_RDWR), open("/dev/dri/renderD129", O_RDWR)};
  auto available = [&] {
    kfd_ioctl_get_available_memory_args memory = {.gpu_id = gpu};
    TRY(ioctl(kfd, AMDKFD_IOC_AVAILABLE_MEMORY, &memory));
    return memory.available;
  };
  auto import = [](int node, int fd) {
    drm_prime_handle prime = {.fd = fd};
    TRY(ioctl(node, DRM_IOCTL_PRIME_FD_TO_HANDLE, &prime));
    close(fd);
    return prime.handle;
  };
  drm_syncobj_create timelines[2] = {};
  for (int i : {0, 1}) {
    TRY(ioctl(nodes[i], DRM_IOCTL_SYNCOBJ_CREATE, &timelines[i]));
    CHECK(timelines[i].handle);
  }
  u64 before = available(), point = 0;

  kfd_ioctl_alloc_memory_of_gpu_args allocation = {.size = size, .gpu_id = gpu, .flags = KFD_IOC_ALLOC_MEM_FLAGS_VRAM};
  TRY(ioctl(kfd, AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, &allocation));
  kfd_ioctl_export_dmabuf_args exported = {.handle = allocation.handle};
  TRY(ioctl(kfd, AMDKFD_IOC_EXPORT_DMABUF, &exported));
  u32 handles[2] = {import(nodes[0], exported.dmabuf_fd)};
  kfd_ioctl_free_memory_of_gpu_args freed = {allocation.handle};
  TRY(ioctl(kfd, AMDKFD_IOC_FREE_MEMORY_OF_GPU, &freed));
  for (int i : {0, 1}) {  // Each GPU that is given access imports it afresh.
    drm_prime_handle again = {.handle = handles[0], .flags = DRM_CLOEXEC | DRM_RDWR};
    TRY(ioctl(nodes[0], DRM_IOCTL_PRIME_HANDLE_TO_FD, &again));
    handles[i] = import(nodes[i], again.fd);
  }

  char* range = (char*)mmap(nullptr, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  auto change = [&](int i, u32 operation) {
    drm_amdgpu_gem_va va = {.handle = handles[i], .operation = operation, .va_address = u64(range + i * size), .map_size = size};
    va.vm_timeline_syncobj_out = timelines[i].handle;
    va.vm_timeline_point = ++point;
    TRY(ioctl(nodes[i], DRM_IOCTL_AMDGPU_GEM_VA, &va));
    drm_syncobj_timeline_wait wait = {u64(&timelines[i].handle), u64(&point), INT64_MAX, 1, DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT};
    TRY(ioctl(nodes[i], DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT, &wait));
  };
  for (int i : {0, 1}) change(i, AMDGPU_VA_OP_MAP);
  range[5] = 42;
  CHECK(range[size + 5] == 42);
  for (int i : {0, 1}) {
    change(i, AMDGPU_VA_OP_UNMAP);
    CHECK(available() == before - size);
    drm_amdgpu_gem_metadata metadata = {.handle = handles[i], .op = AMDGPU_GEM_METADATA_OP_SET_METADATA};
    TRY(ioctl(nodes[i], DRM_IOCTL_AMDGPU_GEM_METADATA, &metadata));
    drm_gem_close closed = {handles[i]};
    TRY(ioctl(nodes[i], DRM_IOCTL_GEM_CLOSE, &closed));
    drm_syncobj_destroy destroyed = {timelines[i].handle};
    TRY(ioctl(nodes[i], DRM_IOCTL_SYNCOBJ_DESTROY, &destroyed));
  }
  CHECK(available() == before);
}

// These have the names and the arguments of the runtime's own kernels. They are empty, so whatever
// moves is moved by the virtual GPU. Rows and slices have their pitch, and then comes the origin.
struct alignas(16) Two { u64 words[2]; };
struct alignas(32) Four { u64 words[4]; };
struct alignas(8) Counts { uint16_t head, body, body_tail, tail; };
struct Copy { char *from, *to; u64 units; u32 unit, more_bytes; };
#define BLIT(name) extern "C" __global__ void __amd_rocclr_##name
BLIT(fillBufferUnAligned)(char*, char*, Two, u64, u64, u64, u64, u64, u64, u64, char*, char*, char*, char*, Counts) {}
BLIT(fillBufferRect)(char*, Two, Four, Four) {}
BLIT(copyBufferRectUnaligned)(char*, char*, Four, Four, Four) {}
BLIT(copyBufferRectStream)(char*, char*, Four, Four, Four) {}
BLIT(copyBufferBatch)(Copy*, u32, u32) {}

static void blits() {
  const size_t size = 8192;
  char *from, *to;
  Copy* list;
  Bytes source(size), expected(size), found(size);
  for (size_t i = 0; i < size; i++) source[i] = i * 7 + i / 251 + 1;
  TRY(hipMalloc(&from, size));
  TRY(hipMalloc(&to, size));
  TRY(hipHostMalloc(&list, 2 * sizeof *list));
  TRY(hipMemcpy(from, source.data(), size, hipMemcpyDefault));
  auto as_expected = [&] {
    TRY(hipMemcpy(found.data(), to, size, hipMemcpyDefault));
    TRY(hipMemset(to, 0, size));
    bool same = found == expected;
    expected.assign(size, 0);
    return same;
  };
  as_expected();

  for (u64 length : {1, 4, 16})
    for (u64 start : {0, 3, 8, 12})
      for (u64 bytes : {length, 3 * length, 100 * length}) {
        u64 end = start + bytes, body = (start + 7) & ~7, body_end = end & ~7, tiles = 0, tile = start;
        Counts counts = {uint16_t(bytes)};
        if (body_end > body) {
          tile = (body + 15) & ~15;
          tiles = ((end & ~15) - tile) / 16;
          counts = {uint16_t(body - start), tile > body, end % 16 >= 8, uint16_t(end % 8)};
        }
        auto word_at = [&](u64 place) {
          u64 word;
          for (u64 i = 0; i < 8; i++) ((char*)&word)[i] = source[(place - start + i) % length];
          return word;
        };
        __amd_rocclr_fillBufferUnAligned<<<1, 256>>>(to + start, from, {word_at(tile), word_at(tile + 8)}, word_at(body), word_at(end & ~15), tiles, tiles > 0, 256, length, bytes - counts.tail, to + body, to + (end & ~15), to + body_end, to + tile, counts);
        for (u64 i = 0; i < bytes; i++) expected[start + i] = source[i % length];
        CHECK(as_expected());
      }

  auto in_box = [](auto visit) {
    for (u64 z = 0; z < 2; z++)
      for (u64 y = 0; y < 3; y++)
        for (u64 x = 0; x < 36; x++) visit(x, 5 + x + 50 * y + 1000 * z, 3 + x + 70 * y + 900 * z);
  };
  Four box = {36, 3, 2, 4};
  for (auto kernel : {__amd_rocclr_copyBufferRectUnaligned, __amd_rocclr_copyBufferRectStream}) {
    kernel<<<dim3(1, 2), 256>>>(from, to, {50, 1000, 5}, {70, 900, 3}, box);
    in_box([&](u64, u64 in, u64 out) { expected[out] = source[in]; });
    CHECK(as_expected());
  }
  __amd_rocclr_fillBufferRect<<<dim3(1, 2), 256>>>(to, {0x0403020104030201, 0x0403020104030201}, {70, 900, 3, 4}, box);
  in_box([&](u64 x, u64, u64 out) { expected[out] = x % 4 + 1; });
  CHECK(as_expected());

  list[0] = {from, to + 16, 5, 16, 3};
  list[1] = {from + 404, to + 204, 7, 4, 1};
  __amd_rocclr_copyBufferBatch<<<dim3(2, 2), 256>>>(list, 256, 512);
  std::memcpy(&expected[16], &source[0], 83);
  std::memcpy(&expected[204], &source[404], 29);
  CHECK(as_expected());
}

// Launches 5 x 3 x 2 clusters of 2 x 1 x 4 workgroups of 64 x 2 x 1, once a signal allows it.
static void packet(const char* code) {
  hsa_agent_t gpu;
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  hsa_executable_symbol_t symbol;
  hsa_queue_t* queue;
  struct {
    u32 header_format_and_setup;
    uint16_t workgroup[4];
    u32 clusters_x;
    uint16_t clusters_y, clusters_z;
    uint8_t cluster[4];
    u32 private_size, group_size;
    u64 kernel, arguments;
    hsa_signal_t dependency, completion;
  } launch = {HSA_PACKET_TYPE_INVALID, {64, 2, 1}, 5, 3, 2, {2, 1, 4, 127}};
  static_assert(sizeof launch == 64);
  TRY(hsa_init());
  TRY(hsa_iterate_agents([](hsa_agent_t agent, void* last) { return *(hsa_agent_t*)last = agent, HSA_STATUS_SUCCESS; }, &gpu));
  TRY(hsa_code_object_reader_create_from_file(open(code, O_RDONLY), &reader));
  TRY(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, "", &executable));
  TRY(hsa_executable_load_agent_code_object(executable, gpu, reader, "", nullptr));
  TRY(hsa_executable_freeze(executable, ""));
  TRY(hsa_executable_get_symbol_by_name(executable, "rocm_ports_test_kernel.kd", &gpu, &symbol));
  TRY(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &launch.kernel));
  TRY(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, nullptr, nullptr, 0, 0, &queue));
  for (auto signal : {&launch.dependency, &launch.completion}) TRY(hsa_signal_create(1, 0, nullptr, signal));

  u64 index = hsa_queue_add_write_index_relaxed(queue, 1);
  u32* slot = (u32*)std::memcpy((char*)queue->base_address + 64 * index, &launch, sizeof launch);
  __atomic_store_n(slot, HSA_PACKET_TYPE_VENDOR_SPECIFIC | 1 << HSA_PACKET_HEADER_BARRIER | 3 << 16 | 3 << 24, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, index);
  usleep(100000);
  CHECK(hsa_signal_load_scacquire(launch.completion) == 1);
  hsa_signal_store_screlease(launch.dependency, 0);
  while (hsa_signal_wait_scacquire(launch.completion, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) continue;
}

int main(int count, char** words) {
  std::string name = words[1];
  if (name == "buffers") buffers();
  else if (name == "blits") blits();
  else if (name == "packet") packet(words[2]);
  else return 2;
}
