# The image channel: the user's image has ROCm, and gets the build tools that it lacks.
ARG BASE
FROM $BASE
COPY host/ /
ARG PACKAGES
RUN for tool in g++ make cmake ninja:ninja-build ccache git python3; do \
      command -v "${tool%:*}" >/dev/null || missing="$missing ${tool#*:}"; \
    done; apt-install $missing $PACKAGES
ARG PREFIX
ENV PATH=$PATH:$PREFIX/bin
