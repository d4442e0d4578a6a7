# The therock channel: one of AMD's tarballs, under /opt/rocm.
ARG BASE
FROM $BASE
COPY host/ /
RUN apt-install g++ make cmake ninja-build ccache git python3
ARG PACKAGES
RUN apt-install libatomic1 $PACKAGES
ADD rocm.tar.gz /opt/rocm/
RUN printf '%s\n' /opt/rocm/lib /opt/rocm/lib/rocm_sysdeps/lib /opt/rocm/lib/llvm/lib \
      >/etc/ld.so.conf.d/00-rocm.conf && ldconfig
# Not every build has the names by which projects know the compiler and its device libraries.
RUN cd /opt/rocm && for folder in lib/llvm lib/llvm/amdgcn; do \
      [ -e "${folder##*/}" ] || [ ! -d $folder ] || ln -s $folder .; \
    done
ENV ROCM_PATH=/opt/rocm PATH=/opt/rocm/bin:$PATH
