# One row per release; each gets its test-, build- and bundle-rocm-* sessions.
# docs/releases.md describes the keys. Rows in a user's settings file join these.
"6.4": {channel: amd-apt, version: 6.4.4}
"7.0": {channel: amd-apt, version: 7.0.2} # No wheels are known for 7.0.3.
"7.1": {channel: amd-apt, version: 7.1.1}
"7.2": {channel: amd-apt, version: 7.2.4}
"7.14": {channel: therock, version: 7.14.1}
"10.0": {channel: therock, version: 10.0.0}
"10.1": {channel: therock, version: 10.1.0}
"10.2": {channel: therock, version: 10.2.0}
10.2-pip: {channel: pip, version: 10.2.0}
5.7-debian:
  channel: debian
  version: "5.7"
  base: debian:trixie
  gfx: gfx90a
  targets: [gfx803, gfx900, gfx906, gfx908, gfx90a, gfx1010, gfx1030, gfx1100, gfx1101, gfx1102]
  snapshot: 20261121T120000Z
  clang: clang++-17
  packages: [hipcc, libamdhip64-dev]
6.4-debian:
  channel: debian
  version: "6.4"
  base: debian:forky
  gfx: gfx1100
  targets: [gfx803, gfx900, gfx906, gfx908, gfx90a, gfx1010, gfx1030, gfx1100, gfx1101, gfx1102]
  snapshot: 20261030T120000Z
  packages: [hipcc, libamdhip64-dev, libhipblas-dev, librocblas-dev]
7.2-debian:
  channel: debian
  version: "7.2"
  base: debian:forky
  suite: experimental
  gfx: gfx1100
  targets:
    [gfx803, gfx900, gfx906, gfx908, gfx90a, gfx942, gfx1010, gfx1030, gfx1100, gfx1101, gfx1102,
     gfx1151, gfx1200, gfx1201]
  snapshot: 20261030T120000Z
  packages: [hipcc, libamdhip64-dev, libhipblas-dev, librocblas-dev]
