# llama.cpp. This port is written from upstream's files, and has NOT been run.
ports:
  - id: llama
    url: https://github.com/ggml-org/llama.cpp.git
    ref: master
    build:
      cmake: {GGML_HIP: ON, GGML_NATIVE: OFF, LLAMA_CURL: OFF, LLAMA_OPENSSL: OFF}
    suites:
      unit: {ctest: {arguments: [-R, "^test-(tokenizer-0|grammar|sampling)"]}}
      ops: {run: ["{build}/bin/test-backend-ops", test, -b, ROCm0], gpu: true, timeout: 2h}
    bundle:
      programs: [llama-cli, llama-server, llama-bench, test-backend-ops]
      commands: [[test-backend-ops, test, -b, ROCm0, -o, ADD]]
      on-wrong-results: exits
