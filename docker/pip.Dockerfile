# The pip channel: AMD's Python packages of ROCm, under /opt/rocm.
ARG BASE
FROM $BASE
COPY host/ /
RUN apt-install g++ make cmake ninja-build ccache git python3
ARG PACKAGES
RUN apt-install libatomic1 $PACKAGES
COPY install_wheels.py *.package /tmp/rocm/
RUN python3 /tmp/rocm/install_wheels.py /opt/rocm /tmp/rocm/*.package && rm -r /tmp/rocm
RUN printf '%s\n' /opt/rocm/lib /opt/rocm/lib/rocm_sysdeps/lib /opt/rocm/lib/llvm/lib \
      >/etc/ld.so.conf.d/00-rocm.conf && ldconfig
# Not every build has the names by which projects know the compiler and its device libraries.
RUN cd /opt/rocm && for folder in lib/llvm lib/llvm/amdgcn; do \
      [ -e "${folder##*/}" ] || [ ! -d $folder ] || ln -s $folder .; \
    done
ENV ROCM_PATH=/opt/rocm PATH=/opt/rocm/bin:$PATH
