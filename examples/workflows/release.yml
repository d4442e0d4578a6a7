# Attaches to each release the bundles that have run on their GPUs. It needs matrix.yml beside it.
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

  publish:
    needs: bundle
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {name: archives, path: archives}
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TAG: ${{ github.event.release.tag_name }}
        run: find archives -type f -exec gh release upload --clobber "$TAG" {} +
