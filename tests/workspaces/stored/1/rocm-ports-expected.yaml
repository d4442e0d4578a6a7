version: 1
expected:
  - {test: "conv*", rocm: ">=7.0, <7.2", gfx: [gfx942, gfx110X], port: tf, suite: cc, reason: known}
