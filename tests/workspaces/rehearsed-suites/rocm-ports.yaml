rocm: 6.4-debian
gfx: [gfx942]
ports:
  - id: kernels
    source: .
    maths: true
    packages: {6.4-debian: [libgtest-dev]}
    build: {cmake: {}}
    suites:
      undeclared: {ctest: {arguments: [-R, Launches|Checks|Hidden]}, gpu: true}
      sound: {gtest: [gtests], filter: "*DeathTest*:*Launches:*.Parses", gpu: true}
      ctest: {ctest: {}, gpu: true, on-wrong-results: exits}
      idle: {ctest: {arguments: [-R, Parse]}, gpu: true}
      gtest: {gtest: [gtests], filter: "Kernel.*:Fatal.Crashes", gpu: true, on-wrong-results: exits}
      pytest:
        pytest: [test_kernels.py]
        env: {KERNELS: "{build}/libkernels.so"}
        gpu: true
        on-wrong-results: exits
      blas: {run: ["{build}/gtests", --gtest_filter=Blas.*], gpu: true}
      blas-and-parser: {gtest: [gtests], filter: "*BadParser:Blas.*", gpu: true}
