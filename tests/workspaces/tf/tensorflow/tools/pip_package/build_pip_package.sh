#!/bin/sh
# Usage: build_pip_package FOLDER --project_name NAME
set -eu
out=$(realpath -m "$1") name=$3 here=$PWD/tensorflow/tools/pip_package
mkdir -p "$out"
cd "$(mktemp -d)"
info=$name-2.0.0.dist-info
mkdir "$info" tensorflow
cp "$here/api.py" tensorflow/__init__.py
printf 'Metadata-Version: 2.1\nName: %s\nVersion: 2.0.0\n' "$name" >"$info/METADATA"
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$info/WHEEL"
touch "$info/RECORD"
zip -qr "$out/$name-2.0.0-py3-none-any.whl" .
