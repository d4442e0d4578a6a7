# A Python package with a HIP extension. Its wheels are audited, installed afresh and tested.
ports:
  - id: doubler
    source: .
    build:
      pip: ["{source}"]
      python: [3.12, 3.13]
      keep-wheels: true
    suites:
      unit: {pytest: [tests/test_import.py]}
      gpu: {pytest: [tests/test_kernel.py], gpu: true, emulate: true}
