url: https://github.com/ggml-org/whisper.cpp.git
ref: v1.9.3
# The first with whisper-cli. Up to 1.7.2, ROCm also calls itself CUDA.
oldest: 1.7.4
oldest_rocm: "6.1"

# Rows with a prebuilt origin. It is their default. No Debian row has a default source.
prebuilt:
  6.4-debian:
    about: Debian's whisper.cpp
    packages: [whisper.cpp, whisper.cpp-tools, libggml0-backend-hip]
    backends: /usr/lib/x86_64-linux-gnu/ggml/backends0

cmake:
  CMAKE_BUILD_TYPE: Release # As in upstream's CI, and its default.
  BUILD_SHARED_LIBS: "ON"
  GGML_HIP: "ON"
  # The building machine's own instructions would crash on older CPUs. These are x86-64-v3.
  GGML_NATIVE: "OFF"
  GGML_AVX: "ON"
  GGML_AVX2: "ON"
  GGML_FMA: "ON"
  GGML_F16C: "ON"
  WHISPER_BUILD_TESTS: "ON"
  WHISPER_BUILD_SERVER: "ON"
cmake_on_windows:
  GGML_OPENMP: "OFF" # Its DLL is neither ROCm's nor in the VC++ redistributable.
  WHISPER_SDL2: "OFF"
# What upstream's CI runs; most other labels need models that a checkout lacks.
ctest_label: gh

# The recording that comes with each origin, and a passage that is spoken in it.
speech:
  prebuilt:
    audio: /usr/share/sounds/debian/samples/en-Wikipedia-Ignore_All_Rules.wav
    words: if a rule prevents you from improving or maintaining wikipedia ignore it
  source:
    audio: samples/jfk.wav
    words: >-
      and so my fellow americans ask not what your country can do for you
      ask what you can do for your country
speech_ms: "20000" # Both passages end before this.
max_word_error_rate: 0.2

model:
  url: https://huggingface.co/openai/whisper-tiny/resolve/main
  files:
    config.json: ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98
    model.safetensors: 7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395
    preprocessor_config.json: 9b5cd03a36fbb8a627c64d98a5b5b126ead95a77720723944487311f0110b666
    vocab.json: 8f680bba319e01a653d2e8a5dbc17a9157179e0576e6ce74ce0c06356c6e24f9
