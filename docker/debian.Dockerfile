# The debian channel: ROCm from the distribution's own packages, under /usr and linked from /opt/rocm.
ARG BASE
FROM $BASE
COPY host/ /
RUN apt-install g++ make cmake ninja-build ccache git python3
COPY keep-rocm-version.sh /etc/rocmports/
ARG ARCHIVE
ARG ROCM_SUITE
ARG ROCM_VERSION
ARG SNAPSHOT
# Only ROCm's source packages are taken from ROCM_SUITE, so glibc stays the base image's.
RUN printf "ROCM_VERSION='%s'\nSNAPSHOT='%s'\n" "$ROCM_VERSION" "$SNAPSHOT" \
      >/etc/rocmports/debian-release \
 && if [ -n "$ROCM_SUITE" ]; then \
      echo "deb $ARCHIVE $ROCM_SUITE main" >/etc/apt/sources.list.d/rocm-suite.list \
   && printf 'Package: %s\nPin: release a=%s\nPin-Priority: 1002\n' \
        'src:roc* src:hip* src:miopen src:rccl src:amdsmi' "$ROCM_SUITE" \
        >/etc/apt/preferences.d/rocm; \
    fi
ARG PACKAGES
RUN apt-install $PACKAGES
# What projects take for granted, since AMD's ROCm has it.
ARG TOOLS
COPY opt-rocm.sh /etc/rocmports/
RUN apt-install $TOOLS && sh /etc/rocmports/opt-rocm.sh
ENV ROCM_PATH=/opt/rocm PATH=$PATH:/opt/rocm/bin
