# Runs a matrix: plan, build once, run the suites on their GPUs, merge. Other workflows call it.
# Runners are named in rocm-ports.yaml:   runner: [gfx942=mi300x, gfx1151=strix-halo, cpu=builder]
# Results travel as tarballs, because artifacts may not have names with a colon in them.
name: ROCm matrix

on:
  workflow_call:
    inputs:
      stage:
        description: build, test or bundle
        type: string
        default: test
      select:
        description: Matrix entries to run, such as whisper/7.2/gfx942
        type: string
        required: true
      os:
        description: linux or windows. For Windows, name runners as windows-gfx1151=LABEL
        type: string
        default: linux

permissions:
  contents: read

env:
  ROCM_PORTS: git+URL@COMMIT # Fill in the version of rocm-ports that pip installs.
  # One run may call this for both systems, so their artifacts are named apart.
  PREFIX: ${{ inputs.os == 'windows' && 'windows-' || '' }}

defaults:
  run:
    shell: bash # On Windows, bash comes with git.

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      builds: ${{ steps.export.outputs.builds }}
      suites: ${{ steps.export.outputs.suites }}
    steps:
      - uses: actions/checkout@v6
        with: {submodules: recursive, persist-credentials: false}
      - name: Install rocm-ports
        run: |
          python3 -m venv "$RUNNER_TEMP/tool" && "$RUNNER_TEMP/tool/bin/pip" install -q "$ROCM_PORTS"
          echo "$RUNNER_TEMP/tool/bin" >>"$GITHUB_PATH"
      - id: export
        env:
          STAGE: ${{ inputs.stage }}
          SELECT: ${{ inputs.select }}
          SYSTEM: ${{ inputs.os }}
        run: rocm-ports matrix.export --stage "$STAGE" --select "$SELECT" --os "$SYSTEM" --gpu-policy required --github-output
      - uses: actions/upload-artifact@v6
        with: {name: "${{ env.PREFIX }}plan", path: runs/matrix/plan.json, overwrite: true}

  build:
    needs: plan
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.minutes }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.builds) }}
    steps:
      - uses: actions/checkout@v6
        with: {submodules: recursive, persist-credentials: false}
      - name: Install rocm-ports
        env:
          PYTHON: ${{ inputs.os == 'windows' && 'python' || 'python3' }}
          BIN: ${{ runner.temp }}/tool/${{ inputs.os == 'windows' && 'Scripts' || 'bin' }}
        run: |
          "$PYTHON" -m venv "$RUNNER_TEMP/tool" && "$BIN/pip" install -q "$ROCM_PORTS"
          echo "$BIN" >>"$GITHUB_PATH"
      - uses: actions/download-artifact@v7
        with: {name: "${{ env.PREFIX }}plan", path: runs/matrix}
      - env:
          PARTS: ${{ matrix.parts }}
        run: rocm-ports matrix.run runs/matrix --part "$PARTS"
      # On Windows the job that builds also runs the suites.
      - if: ${{ !cancelled() && inputs.os != 'windows' }}
        uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.name }}
          path: runs/matrix/builds
          compression-level: 0
          retention-days: 3
          overwrite: true
      - name: Pack the results
        if: ${{ always() }}
        env:
          NAME: ${{ matrix.name }}
        run: tar -czf "runs/results-$NAME.tar.gz" -C runs/matrix parts
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: ${{ env.PREFIX }}results-${{ matrix.name }}
          path: runs/results-*.tar.gz
          compression-level: 0
          overwrite: true

  suite:
    needs: [plan, build]
    # One build's failure must not stop the suites of the others.
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.suites != '[]' }}
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.minutes }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.suites) }}
    steps:
      - uses: actions/checkout@v6
        with: {submodules: recursive, persist-credentials: false}
      - name: Install rocm-ports
        run: |
          python3 -m venv "$RUNNER_TEMP/tool" && "$RUNNER_TEMP/tool/bin/pip" install -q "$ROCM_PORTS"
          echo "$RUNNER_TEMP/tool/bin" >>"$GITHUB_PATH"
      - uses: actions/download-artifact@v7
        with: {name: "${{ env.PREFIX }}plan", path: runs/matrix}
      - uses: actions/download-artifact@v7
        with:
          pattern: ${{ matrix.builds }}
          path: runs/matrix/builds
          merge-multiple: true
      - env:
          PARTS: ${{ matrix.parts }}
        run: rocm-ports matrix.run runs/matrix --part "$PARTS"
      - name: Pack the results
        if: ${{ always() }}
        env:
          NAME: ${{ matrix.name }}
        run: tar -czf "runs/results-$NAME.tar.gz" -C runs/matrix parts
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: ${{ env.PREFIX }}results-${{ matrix.name }}
          path: runs/results-*.tar.gz
          compression-level: 0
          overwrite: true

  merge:
    needs: [plan, build, suite]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - name: Install rocm-ports
        run: |
          python3 -m venv "$RUNNER_TEMP/tool" && "$RUNNER_TEMP/tool/bin/pip" install -q "$ROCM_PORTS"
          echo "$RUNNER_TEMP/tool/bin" >>"$GITHUB_PATH"
      - uses: actions/download-artifact@v7
        with: {name: "${{ env.PREFIX }}plan", path: runs/matrix}
      - uses: actions/download-artifact@v7
        with: {pattern: "${{ env.PREFIX }}results-*", path: runs/results, merge-multiple: true}
      - name: Unpack the results
        run: |
          mkdir -p runs/results
          find runs/results -name '*.tar.gz' -exec tar -xzf {} -C runs/matrix ';'
      - run: rocm-ports matrix.merge runs/matrix
      - if: ${{ !cancelled() }}
        run: cat runs/matrix/summary.md >>"$GITHUB_STEP_SUMMARY"
      - name: Pack the logs
        if: ${{ !cancelled() }}
        run: tar -czf runs/matrix/parts.tar.gz --no-wildcards-match-slash --anchored --exclude='parts/*/out' -C runs/matrix parts
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: ${{ env.PREFIX }}report
          path: |
            runs/matrix
            !runs/matrix/parts
          overwrite: true
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ env.PREFIX }}archives
          path: |
            dist
            lib_package
          if-no-files-found: ignore
          compression-level: 0
          overwrite: true
