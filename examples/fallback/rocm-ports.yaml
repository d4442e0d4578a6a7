# A program that works on ROCm 6.4 and fails on 7.2. fallback.hip says why.
ports:
  - id: fallback
    source: .
    build: {cmake: {}}
    suites:
      gpu: {ctest: {}, gpu: true, emulate: true}
