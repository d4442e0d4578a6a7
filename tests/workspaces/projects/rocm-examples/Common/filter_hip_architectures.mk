ifdef HIP_ARCHITECTURES
OFFLOAD_ARCH_FLAGS := $(addprefix --offload-arch=,$(subst ;, ,$(HIP_ARCHITECTURES)))
else
OFFLOAD_ARCH_FLAGS := --offload-arch=native
endif
