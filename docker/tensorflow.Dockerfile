# What builds TensorFlow on AMD's releases. bazelisk fetches the Bazel that a checkout names.
ARG BASE
FROM $BASE
COPY host/ /
ARG PACKAGES
RUN apt-install $PACKAGES
COPY bazelisk /usr/local/bin/bazel
RUN chmod 755 /usr/local/bin/bazel
