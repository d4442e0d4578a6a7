int quantize_on_gpu(float value);

extern "C" int cquantize(float value) {
#ifdef BUILD_HIP
  return quantize_on_gpu(value);
#else
  return value * 127;
#endif
}
