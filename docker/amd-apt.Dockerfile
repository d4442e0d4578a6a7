# The amd-apt channel: ROCm from AMD's signed repository, under /opt/rocm.
ARG BASE
FROM $BASE
COPY host/ /
RUN apt-install g++ make cmake ninja-build ccache git python3
COPY rocm.asc /etc/apt/keyrings/rocm.asc
ARG REPOSITORY
ARG PACKAGES
# The pin makes AMD's packages win over the distribution's, some of which have the same names.
# apt reads the key as an ordinary user, whatever the umask with which it was downloaded.
RUN . /etc/os-release \
 && chmod 755 /etc/apt/keyrings && chmod 644 /etc/apt/keyrings/rocm.asc \
 && echo "deb [arch=amd64 signed-by=/etc/apt/keyrings/rocm.asc] $REPOSITORY $VERSION_CODENAME main" \
      >/etc/apt/sources.list.d/rocm.list \
 && printf 'Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n' \
      >/etc/apt/preferences.d/rocm \
 && apt-install $PACKAGES \
 && echo /opt/rocm/lib >/etc/ld.so.conf.d/00-rocm.conf && ldconfig
# With no GPU to ask, ROCm's tools read their targets here.
ARG TARGETS
RUN printf '%s\n' $TARGETS >/opt/rocm/bin/target.lst
ENV ROCM_PATH=/opt/rocm PATH=/opt/rocm/bin:$PATH
