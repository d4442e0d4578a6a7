// Runs MatMul and Conv2D through TensorFlow's C API on one device: capi CPU|GPU.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

static TF_Status *status;
static TFE_Context *context;
static char device[32];

static int failed(const char *name) {
  if (TF_GetCode(status) == TF_OK) return 0;
  printf("check %s: wrong status: %s\n", name, TF_Message(status));
  return 1;
}

static void add_input(TFE_Op *op, const int64_t *shape, int rank, const float *values, size_t size) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, shape, rank, size);
  memcpy(TF_TensorData(tensor), values, size);
  TFE_OpAddInput(op, TFE_NewTensorHandle(tensor, status), status);
}

static int check(const char *name, TFE_Op *op, const float wanted[4]) {
  TFE_TensorHandle *result;
  int count = 1;
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  TFE_OpSetDevice(op, device, status);
  if (failed(name)) return 1;
  TFE_Execute(op, &result, &count, status);
  if (failed(name)) return 1;
  const char *placed = TFE_TensorHandleBackingDeviceName(result, status);
  TF_Tensor *tensor = TFE_TensorHandleResolve(result, status);
  if (failed(name)) return 1;
  if (!strstr(placed, device) || TF_TensorByteSize(tensor) != 4 * sizeof(float)) {
    printf("check %s: wrong result: %zu bytes on %s\n", name, TF_TensorByteSize(tensor), placed);
    return 1;
  }
  const float *found = TF_TensorData(tensor);
  for (int i = 0; i < 4; i++) {
    if (!(fabsf(found[i] - wanted[i]) < 1e-3f)) {
      printf("check %s: wrong element %d: %g, not %g\n", name, i, found[i], wanted[i]);
      return 1;
    }
  }
  printf("check %s: ok on %s\n", name, placed);
  return 0;
}

static int matmul(void) {
  static const float left[] = {1, 2, 3, 4, 5, 6}, right[] = {7, 8, 9, 10, 11, 12};
  TFE_Op *op = TFE_NewOp(context, "MatMul", status);
  if (failed("MatMul")) return 1;
  add_input(op, (int64_t[]){2, 3}, 2, left, sizeof left);
  add_input(op, (int64_t[]){3, 2}, 2, right, sizeof right);
  return check("MatMul", op, (float[]){58, 64, 139, 154});
}

static int conv2d(void) {
  static const float image[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, filter[] = {1, 2, 3, 4};
  TFE_Op *op = TFE_NewOp(context, "Conv2D", status);
  if (failed("Conv2D")) return 1;
  add_input(op, (int64_t[]){1, 3, 3, 1}, 4, image, sizeof image);
  add_input(op, (int64_t[]){2, 2, 1, 1}, 4, filter, sizeof filter);
  TFE_OpSetAttrIntList(op, "strides", (int64_t[]){1, 1, 1, 1}, 4);
  TFE_OpSetAttrString(op, "padding", "VALID", 5);
  return check("Conv2D", op, (float[]){37, 47, 67, 77});
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  snprintf(device, sizeof device, "/device:%s:0", argc > 1 ? argv[1] : "CPU");
  printf("TensorFlow %s\n", TF_Version());
  status = TF_NewStatus();
  context = TFE_NewContext(TFE_NewContextOptions(), status);
  if (failed("context")) return 1;
  return matmul() | conv2d();
}
