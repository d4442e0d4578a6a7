# Attaches to each release the tarballs and zips that have run on their GPUs.
# It needs matrix.yml beside it.
name: Release bundles

on:
  release:
    types: [published]

permissions:
  contents: read

jobs:
  bundle:
    uses: ./.github/workflows/matrix.yml
    with:
      stage: bundle
      select: whisper/7.2/gfx942, whisper/7.2/gfx1151

  windows:
    uses: ./.github/workflows/matrix.yml
    with:
      stage: bundle
      select: whisper/10.0/gfx1151
      os: windows

  publish:
    needs: [bundle, windows]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with: {pattern: "*archives", path: archives}
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TAG: ${{ github.event.release.tag_name }}
        run: find archives -type f -exec gh release upload --clobber "$TAG" {} +
