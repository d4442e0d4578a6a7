# AMD's wheels of JAX, audited and checked against NumPy. conftest.py adapts them to Debian's ROCm.
rocm: 7.2-debian
ports:
  - id: jax
    source: .
    maths: true
    build: {pip: [jax-rocm7-plugin==0.11.1, jax-rocm7-pjrt==0.11.1], requires: [jax==0.11.1]}
    suites:
      numerics:
        pytest: [test_jax.py]
        gpu: true
        emulate: true
        # JAX must not fall back to the CPU, nor time kernels, which is slow on an emulated GPU.
        env: {JAX_PLATFORMS: rocm, XLA_FLAGS: --xla_gpu_autotune_level=0}
