# Set CXX, CXXFLAGS, CPPFLAGS and LDFLAGS for your machine.
#
# -DHAVE_MPI     Use MPI. Without it there is one rank.
# -DHAVE_OPENMP  Use OpenMP's threads.

SHELL = /bin/bash

#CPU only
#CXX = g++
#CXXFLAGS = -g -O2
#CPPFLAGS = -DHAVE_OPENMP -fopenmp
#LDFLAGS = -fopenmp

#AMD with HIP
ROCM_ROOT = /opt/rocm-5.6.0
CXX = /usr/tce/packages/cray-mpich/cray-mpich-8.1.26-rocmcc-5.6.0/bin/mpicxx
CXXFLAGS = -g 
CPPFLAGS = -DHAVE_MPI -DHAVE_HIP -x hip --offload-arch=gfx90a -fgpu-rdc -Wno-unused-result
LDFLAGS = -fgpu-rdc --hip-link --offload-arch=gfx90a

#NVIDIA with CUDA
#CXX = /usr/local/cuda/bin/nvcc
#CPPFLAGS = -DHAVE_MPI -DHAVE_CUDA -x cu -dc

GITHASH := "$(shell git rev-parse HEAD)"
Quicksilver_EXE=qs

.SUFFIXES:
.SUFFIXES: .cc .o
.PHONY: DEFAULT clean depend

SOURCES= \
    CollisionEvent.cc \
    main.cc

DEFAULT: ${Quicksilver_EXE}

git_hash.hh:
	echo "#define GIT_HASH \"$(GITHASH)\"" > $@

%.o: %.cc
	${CXX} ${CPPFLAGS} ${CXXFLAGS} -c $< -o $@

${Quicksilver_EXE}: git_hash.hh $(SOURCES:.cc=.o)
	${CXX} ${CXXFLAGS} ${LDFLAGS} -o $@ $(SOURCES:.cc=.o)

clean:
	rm -f *.o git_hash.hh .depend

.depend: $(SOURCES)
	@touch $@
	@$(MAKE) --no-print-directory depend

depend:
	@makedepend -f .depend -Y. -- $(CPPFLAGS) -- $(SOURCES) 2> /dev/null

-include .depend
