# The image channel: the user's image has ROCm, and gets the build tools that it lacks.
ARG BASE
FROM $BASE
COPY host/ /
ARG PACKAGES
RUN for tool in g++ make cmake ninja:ninja-build ccache git python3; do \
      command -v "${tool%:*}" >/dev/null || missing="$missing ${tool#*:}"; \
    done; apt-install $missing $PACKAGES
ARG PREFIX
COPY opt-rocm.sh /etc/rocmports/
# Projects look in /opt/rocm. One that is there already stays as it is.
RUN if [ "$PREFIX" = /usr ]; then sh /etc/rocmports/opt-rocm.sh; \
    elif [ ! -e /opt/rocm ] && [ -d "$PREFIX" ]; then mkdir -p /opt && ln -sfT "$PREFIX" /opt/rocm; fi
ENV PATH=$PATH:$PREFIX/bin
