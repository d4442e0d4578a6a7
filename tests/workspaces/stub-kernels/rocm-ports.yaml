ports:
  - id: stubs
    source: .
    build:
      run:
        - [hipcc, -O3, "--offload-arch={targets}", kernels.hip, -o, optimised]
        - [hipcc, -O0, "--offload-arch={targets}", kernels.hip, -o, plain]
    audit:
      kernels: [^stub_, ^sound_]
