# One of AMD's own gtest programs, as Debian packages it. Nothing is built.
rocm: 7.2-debian
ports:
  - id: rocsolver
    packages: [librocsolver0-tests]
    suites:
      conjugate:
        gtest: [/usr/libexec/rocm/librocsolver0-tests/rocsolver-test]
        filter: "checkin_lapack/LACGV.*"
        gpu: true
        emulate: true
    audit: {files: [/usr/lib/x86_64-linux-gnu/librocsolver.so.0]}
