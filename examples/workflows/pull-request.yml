# Builds each pull request once, and tests it on two kinds of GPU. It needs matrix.yml beside it.
name: Pull request

on: pull_request

permissions:
  contents: read

concurrency:
  group: rocm-${{ github.ref }}
  cancel-in-progress: true

jobs:
  rocm:
    # Code from a fork must not reach self-hosted runners. Also require approval for forks'
    # workflows in the repository's settings, since a fork can edit this line.
    if: ${{ github.event.pull_request.head.repo.full_name == github.repository }}
    uses: ./.github/workflows/matrix.yml
    with:
      select: whisper/7.2/gfx942, whisper/7.2/gfx1151
