rocm: 6.4-debian
ports:
  - id: kernels
    source: .
    packages: {6.4-debian: [libgtest-dev]}
    build: {cmake: {}}
    suites:
      quick:
        run: ["{build}/program", right]
        gpu: true
        emulate: true
        expect: last = 189
        metrics: {last: {pattern: 'last = ([0-9]+)', better: higher}}
      ctest: {ctest: {}, gpu: true}
      gtest: {gtest: [gtests], filter: "-Fatal.*", gpu: true}
      pytest: {pytest: [test_kernels.py], env: {KERNELS: "{build}/libkernels.so"}, gpu: true}
    bundle: {programs: [program]}
