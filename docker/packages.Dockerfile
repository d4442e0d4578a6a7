# A framework's layer, where the distribution's packages are all that it needs.
ARG BASE
FROM $BASE
COPY host/ /
ARG PACKAGES
RUN apt-install $PACKAGES
