version: 1
expected:
  - {test: known, port: mine, suite: known, rocm: ">=7.0", gfx: gfx942, reason: it is known}
