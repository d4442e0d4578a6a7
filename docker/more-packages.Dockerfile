# Makes what packages.Dockerfile would make over BASE. It starts from START, which is such a layer
# with some of the packages.
ARG BASE
ARG START
FROM $BASE AS below
FROM $START
COPY host/ /
COPY --from=below /var/lib/dpkg/status /etc/rocmports/snapsho[t] /tmp/below/
COPY more-packages.sh /tmp/below/
ARG PACKAGES
RUN sh /tmp/below/more-packages.sh $PACKAGES && rm -r /tmp/below
