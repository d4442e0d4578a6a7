EXAMPLE := hip_saxpy
COMMON := ../../Common
GPU_RUNTIME ?= HIP
ROCM_PATH ?= /opt/rocm
HIPCXX ?= $(ROCM_PATH)/bin/amdclang++
CUDACXX ?= /usr/local/cuda/bin/nvcc

ifeq ($(GPU_RUNTIME), HIP)
  include $(COMMON)/filter_hip_architectures.mk
  COMPILER := $(HIPCXX)
  FLAGS := -x hip -O3 --hip-link $(OFFLOAD_ARCH_FLAGS)
else ifeq ($(GPU_RUNTIME), CUDA)
  COMPILER := $(CUDACXX)
  FLAGS := -x cu
else
  $(error GPU_RUNTIME is "$(GPU_RUNTIME)", and must be CUDA or HIP)
endif

$(EXAMPLE): main.hip $(COMMON)/example_utils.hpp
	$(COMPILER) -std=c++17 $(FLAGS) $(CXXFLAGS) -I $(COMMON) -o $@ $<

test: $(EXAMPLE)
	./$(EXAMPLE) $(TEST_ARGS)

.PHONY: test
