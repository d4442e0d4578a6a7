// rocBLAS's matrix products of six types, against the CPU. Small integers make every type exact.
#include <rocblas/rocblas.h>

#include "checking.h"

// C is m by n, and each of its elements is a sum of k products.
struct Problem {
    int m, n, k;
    bool transpose_a, transpose_b;
};

struct Types {
    rocblas_datatype in, out, sum;
};

// rocBLAS chooses its kernel by size: tiny, one tile, ragged edges, a long sum, many tiles.
const int SIZES[][3] = {{1, 1, 1}, {16, 16, 16}, {33, 65, 17}, {64, 3, 500}, {257, 130, 99}};
const int ALPHA = 2, BETA = 3;

std::vector<int> random_matrix(int count) {
    return tabulate(count, [](int) { return random_within(2); });
}

template <class T> std::vector<T> converted(const std::vector<int> &values) {
    return tabulate(values.size(), [&](int i) { return T(float(values[i])); });
}

// Matrices are stored column by column.
int product_at(const Problem &p, const std::vector<int> &a, const std::vector<int> &b, int row,
               int column) {
    int sum = 0;
    for (int i = 0; i < p.k; i++)
        sum += a[p.transpose_a ? i + row * p.k : row + i * p.m] *
               b[p.transpose_b ? column + i * p.n : i + column * p.k];
    return sum;
}

rocblas_operation operation(bool transpose) {
    return transpose ? rocblas_operation_transpose : rocblas_operation_none;
}

template <class In, class Out, class Sum>
bool is_right(rocblas_handle handle, Types types, const Problem &p) {
    const auto a = random_matrix(p.m * p.k), b = random_matrix(p.k * p.n);
    const auto c = random_matrix(p.m * p.n);
    OnGpu<In> gpu_a(converted<In>(a)), gpu_b(converted<In>(b));
    OnGpu<Out> gpu_c(converted<Out>(c));
    const Sum alpha = ALPHA, beta = BETA;
    const rocblas_status status = rocblas_gemm_ex(
        handle, operation(p.transpose_a), operation(p.transpose_b), p.m, p.n, p.k, &alpha,
        gpu_a.data, types.in, p.transpose_a ? p.k : p.m,
        gpu_b.data, types.in, p.transpose_b ? p.n : p.k, &beta,
        gpu_c.data, types.out, p.m, gpu_c.data, types.out, p.m,
        types.sum, rocblas_gemm_algo_standard, 0, 0);
    if (status != rocblas_status_success) {
        printf("  %s\n", rocblas_status_to_string(status));
        return false;
    }
    const auto got = gpu_c.read();
    for (int i = 0; i < p.m * p.n; i++) {
        const int expected = ALPHA * product_at(p, a, b, i % p.m, i / p.m) + BETA * c[i];
        if (float(got[i]) != float(Out(float(expected)))) return false;
    }
    return true;
}

template <class In, class Out, class Sum>
void sweep(rocblas_handle handle, const std::string &name, Types types) {
    bool right = true;
    for (auto [m, n, k] : SIZES)
        for (bool transpose_a : {false, true})
            for (bool transpose_b : {false, true}) {
                if (is_right<In, Out, Sum>(handle, types, {m, n, k, transpose_a, transpose_b}))
                    continue;
                printf("  m = %d, n = %d, k = %d, %c%c differs\n", m, n, k, "NT"[transpose_a],
                       "NT"[transpose_b]);
                right = false;
            }
    check("gemm/" + name, right);
}

int main() {
    const auto f16 = rocblas_datatype_f16_r, bf16 = rocblas_datatype_bf16_r;
    const auto f32 = rocblas_datatype_f32_r, f64 = rocblas_datatype_f64_r;
    const auto i8 = rocblas_datatype_i8_r, i32 = rocblas_datatype_i32_r;
    rocblas_handle handle;
    if (rocblas_create_handle(&handle) != rocblas_status_success) return 2;
    sweep<float, float, float>(handle, "float", {f32, f32, f32});
    sweep<double, double, double>(handle, "double", {f64, f64, f64});
    sweep<_Float16, _Float16, _Float16>(handle, "half", {f16, f16, f16});
    sweep<_Float16, _Float16, float>(handle, "half with float sums", {f16, f16, f32});
    sweep<rocblas_bfloat16, rocblas_bfloat16, float>(handle, "bfloat16", {bf16, bf16, f32});
    sweep<int8_t, int32_t, int32_t>(handle, "int8", {i8, i32, i32});
    rocblas_destroy_handle(handle);
    return wrong_checks != 0;
}
