# Builds, audits and tests on an ordinary runner, with an emulated GPU.
# Set the repository variable ROCM_PORTS to what pip should install, such as git+URL@COMMIT.
name: ROCm

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with: {submodules: recursive, persist-credentials: false}
      - name: Install rocm-ports
        env:
          ROCM_PORTS: ${{ vars.ROCM_PORTS }}
        run: |
          python3 -m venv "$RUNNER_TEMP/tool"
          "$RUNNER_TEMP/tool/bin/pip" install -q "${ROCM_PORTS:?Set the repository variable ROCM_PORTS.}"
          echo "$RUNNER_TEMP/tool/bin" >>"$GITHUB_PATH"
      - run: rocm-ports run --gpu-policy emulated
      - if: ${{ !cancelled() }}
        run: |
          cat runs/*/summary.md >>"$GITHUB_STEP_SUMMARY"
          tar czf results.tar.gz runs
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: rocm
          path: |
            results.tar.gz
            dist
