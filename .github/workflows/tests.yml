name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    # The tests want a Debian machine to themselves: they start Docker and Slurm, as root.
    container:
      image: debian:bookworm
      options: --privileged --init
      volumes:
        - /mnt/docker:/var/lib/docker
    steps:
      - name: Install what .ci/run starts from
        run: |
          apt-get update -qq
          apt-get install -qq --no-install-recommends bzip2 ca-certificates curl g++ git make python3-dev python3-venv
      # It fetches Apptainer, and the oldest and newest Python for the unit tests.
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none, generate-run-shell: false}
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - name: Lint, test on three Pythons, and test with real engines
        run: .ci/run --all
