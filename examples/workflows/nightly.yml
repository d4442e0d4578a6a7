# Each night, runs one source on a released ROCm and on AMD's newest nightly, and fails on what
# regressed or vanished.
name: Nightly qualification

on:
  schedule:
    - cron: 23 3 * * *
  workflow_dispatch:

permissions:
  contents: read

jobs:
  qualify:
    name: ${{ matrix.gfx }}
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    strategy:
      fail-fast: false
      matrix:
        include:
          - {gfx: gfx942, runner: mi300x}
          - {gfx: gfx1151, runner: strix-halo}
    env:
      ROCM_PORTS: git+URL@COMMIT # Fill in the version of rocm-ports that pip installs.
      GFX: ${{ matrix.gfx }}
    steps:
      - uses: actions/checkout@v6
        with: {submodules: recursive, persist-credentials: false}
      - name: Install rocm-ports
        run: |
          python3 -m venv "$RUNNER_TEMP/tool" && "$RUNNER_TEMP/tool/bin/pip" install -q "$ROCM_PORTS"
          echo "$RUNNER_TEMP/tool/bin" >>"$GITHUB_PATH"
      - run: rocm-ports qualify whisper --rocm 7.2,nightly --gfx "$GFX" --gpu-policy required
      - if: ${{ !cancelled() }}
        run: cat runs/*/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: qualification-${{ matrix.gfx }}
          path: runs
      - name: Make room, since every nightly brings new images
        if: ${{ always() }}
        run: rocm-ports runner.clean --older-than 7d
