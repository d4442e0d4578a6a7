# The debian channel: ROCm from the distribution's own packages, under /usr.
ARG BASE
FROM $BASE
COPY host/ /
ARG PACKAGES
RUN apt-install g++ make cmake ninja-build ccache $PACKAGES
