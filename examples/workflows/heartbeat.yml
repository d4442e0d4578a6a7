# Checks every GPU runner, to find a dead driver or a full disk before a pull request does.
name: Runner heartbeat

on:
  schedule:
    - cron: 41 */6 * * *
  workflow_dispatch:

permissions:
  contents: read

jobs:
  doctor:
    name: ${{ matrix.runner }}
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        runner: [mi300x, strix-halo]
    env:
      ROCM_PORTS: git+URL@COMMIT # Fill in the version of rocm-ports that pip installs.
    steps:
      - name: Install rocm-ports
        run: |
          python3 -m venv "$RUNNER_TEMP/tool" && "$RUNNER_TEMP/tool/bin/pip" install -q "$ROCM_PORTS"
          echo "$RUNNER_TEMP/tool/bin" >>"$GITHUB_PATH"
      - shell: bash # Naming the shell turns on pipefail.
        working-directory: ${{ runner.temp }}
        run: rocm-ports doctor --gpu-policy required --json | tee doctor.json
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: doctor-${{ matrix.runner }}
          path: ${{ runner.temp }}/doctor.json
