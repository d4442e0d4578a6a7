# Caffe2's layer with --python: that version comes first on PATH, as python3.
ARG BASE
FROM $BASE
COPY host/ /
ARG PACKAGES
RUN apt-install $PACKAGES
ARG PYTHON
ARG REQUIREMENTS
# uv takes the image's own Python if it fits, and else a build whose checksum uv carries.
RUN python3 -m venv /tmp/uv && /tmp/uv/bin/pip install --no-cache-dir uv==0.9.5 \
 && export UV_PYTHON_INSTALL_DIR=/opt/pythons UV_NO_CACHE=1 \
 && /tmp/uv/bin/uv venv --python "$PYTHON" /opt/python \
 && /tmp/uv/bin/uv pip install --python /opt/python $REQUIREMENTS \
 && rm -r /tmp/uv
ENV VIRTUAL_ENV=/opt/python PATH=/opt/python/bin:$PATH
