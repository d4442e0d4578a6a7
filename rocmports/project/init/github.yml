# Builds the project, and runs its GPU tests on emulated GPUs. It needs no AMD GPU.
name: %(name)s

on:
  push:
    branches: %(branches)s
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  ROCM_PORTS: %(tool)s # What pip installs, as git+URL@COMMIT.

defaults:
  run:
    shell: bash # Naming the shell turns on pipefail.

jobs:
  test:
    name: ROCm ${{ matrix.rocm }}, ${{ matrix.gfx }}, no GPU
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        rocm: %(releases)s # `rocm-ports rocm.list` shows the others.
        gfx: %(targets)s # One GPU for each wave size: 32 and 64 lanes.
    steps:
      - uses: actions/checkout@v6
        with:
          submodules: recursive
          persist-credentials: false

      - name: Install rocm-ports
        run: |
          python3 -m venv "$RUNNER_TEMP/tool"
          "$RUNNER_TEMP/tool/bin/pip" install --quiet "${ROCM_PORTS:?Set it at the top of this workflow.}"
          echo "$RUNNER_TEMP/tool/bin" >>"$GITHUB_PATH"

      - name: Make room for AMD's packages, which are larger than Debian's
        if: ${{ !endsWith(matrix.rocm, '-debian') }}
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup

      - name: Cache the images
        id: images
        uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/images.tar.zst
          key: %(key)s-images-${{ matrix.rocm }}-${{ matrix.gfx }}-${{ hashFiles('**/rocm-ports.y*ml', '.github/workflows/rocm*.yml') }}
      - name: Load the images
        if: steps.images.outputs.cache-hit == 'true'
        run: zstd -dc "$RUNNER_TEMP/images.tar.zst" | docker load

      - name: Cache what compilers and pip made
        uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/cache/compilers
          key: %(key)s-compilers-${{ matrix.rocm }}-${{ matrix.gfx }}-${{ github.sha }}
          restore-keys: %(key)s-compilers-${{ matrix.rocm }}-${{ matrix.gfx }}-

      - name: Build and test
        id: test
        working-directory: %(folder)s
        env:
          ROCM: ${{ matrix.rocm }}
          GFX: ${{ matrix.gfx }}
        run: >-
          rocm-ports run --rocm "$ROCM" --gfx "$GFX" --gpu-policy emulated
          --cache-dir "$RUNNER_TEMP/cache" --out "$RUNNER_TEMP/results"

      - name: Show the summary
        if: ${{ !cancelled() && steps.test.outcome != 'skipped' }}
        run: cat "$RUNNER_TEMP"/results/runs/*/summary.md >>"$GITHUB_STEP_SUMMARY"
      - name: Keep the report and the logs of a failure
        if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: report-${{ matrix.rocm }}-${{ matrix.gfx }}
          path: |
            ${{ runner.temp }}/results/runs/*/report.html
            ${{ runner.temp }}/results/runs/*/junit.xml
            ${{ runner.temp }}/results/runs/*/logs
          retention-days: 14

      - name: Save the images
        if: steps.images.outputs.cache-hit != 'true'
        run: >-
          docker images --format '{{.Repository}}:{{.Tag}}' --filter 'reference=rocmports/*'
          --filter reference=debian --filter reference=ubuntu
          | xargs docker save | zstd -T0 -o "$RUNNER_TEMP/images.tar.zst"
