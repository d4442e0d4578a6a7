// What a program written for HIP 5 might assume. Usage: checks OUT STATE [TEST...]
#include <hip/hip_runtime.h>

#include <cstdlib>
#include <ctime>
#include <fstream>
#include <iostream>
#include <set>
#include <string>

template <class T> constexpr auto has_uuid(int) -> decltype(T::uuid, true) { return true; }
template <class T> constexpr bool has_uuid(...) { return false; }

int main(int argc, char** argv) {
  const std::string out = argv[1], state = argv[2];
  const std::set<std::string> wanted(argv + 3, argv + argc);
  std::ofstream xml(out + "/junit.xml"), times(out + "/times.txt");
  int failures = 0;
  auto check = [&](const std::string& name, long found, long expected) {
    if (!wanted.empty() && !wanted.count(name)) return;
    std::cout << (found == expected ? "ok      " : "FAILED  ") << name << "\n";
    xml << "<testcase name='" << name << "'>";
    if (found != expected) {
      xml << "<failure message='expected " << expected << ", found " << found << "'/>";
      ++failures;
    }
    xml << "</testcase>\n";
  };

  xml << "<testsuite name='checks'>\n";
  check("errors.success_has_a_name", std::string(hipGetErrorName(hipSuccess)) == "hipSuccess", 1);
  check("types.dim3_size", sizeof(dim3), 12);
  check("types.host_memory_is_type_0", hipMemoryTypeHost, 0);
  check("properties.uuid_exists", has_uuid<hipDeviceProp_t>(0), true);
#if HIP_VERSION_MAJOR < 6
  check("properties.gcnArch_size", sizeof(hipDeviceProp_t::gcnArch), sizeof(int));
#else
  check("types.unregistered_memory_is_type_0", hipMemoryTypeUnregistered, 0);
#endif
  if (std::getenv("FLAKE")) {  // On HIP 6, this fails the first time in each build folder.
    const bool warm = HIP_VERSION_MAJOR < 6 || std::ifstream(state + "/warm").good();
    std::ofstream marker(state + "/warm");
    check("cache.is_warm", warm, true);
  }
  xml << "</testsuite>\n";

  for (int repeat = 0; repeat < 5; ++repeat) {
    const int calls = 2000000;
    const std::clock_t start = std::clock();
    for (int call = 0; call < calls; ++call) hipGetErrorName(hipErrorInvalidValue);
    times << 1e9 * (std::clock() - start) / CLOCKS_PER_SEC / calls << "\n";
  }
  return failures != 0;
}
