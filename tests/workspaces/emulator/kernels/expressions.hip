// The compiler as an oracle: the same C++ runs on the CPU and the GPU, on edge cases and random
// bits, and must give the same bits.
#include <cstring>
#include <type_traits>

#include "../checking.h"

namespace expressions {

enum { CASES = 2048, OPERANDS = 3, MAX_RESULTS = 32 };
template <class T, int size> using Vector = T __attribute__((ext_vector_type(size)));

struct Integers {
    template <class T> __host__ __device__ static void compute(T a, T b, T c, T *out) {
        using Unsigned = std::make_unsigned_t<T>;
        using Wide = unsigned long long;
        using Unpromoted = Vector<T, 1>;
        const int bits = 8 * sizeof(T), shift = b & (bits - 1);
        const T divisor = b == 0 || b == T(-1) ? 3 : b;
        *out++ = Unsigned(a) + Unsigned(b);
        *out++ = Unsigned(a) - Unsigned(c);
        *out++ = Wide(a) * Wide(b) + Wide(c);
        *out++ = (signed char)a * (short)b;
        *out++ = (__int128)a * (b >> 1) >> bits;
        *out++ = a / divisor;
        *out++ = a % divisor;
        *out++ = a / 7;
        *out++ = a >> shift;
        *out++ = Wide(a) << shift;
        *out++ = (a >> 3) & 15;
        *out++ = (a & b) | (~a & c);
        *out++ = a ^ ~b;
        *out++ = a < b ? a : b;
        *out++ = a > c ? a : c;
        *out++ = a <= b ? c : 5;
        *out++ = a < T(-5) ? T(-5) : a > 100 ? 100 : a;
        *out++ = __builtin_popcountg(Unsigned(a));
        *out++ = __builtin_clzg(Unsigned(a), 99);
        *out++ = __builtin_ctzg(Unsigned(a), 99);
        *out++ = __builtin_rotateleft32(a, b);
        *out++ = __builtin_bswap32(a);
        *out++ = __builtin_elementwise_bitreverse(Unpromoted(a)).x;
        *out++ = __builtin_elementwise_add_sat(Unpromoted(a), Unpromoted(b)).x;
        *out++ = __builtin_elementwise_sub_sat(Unpromoted(a), Unpromoted(b)).x;
        *out++ = __builtin_bit_cast(int, float(a));
        *out++ = __builtin_bit_cast(long, double(a)) >> 3;
    }
};

struct Reals {
    template <class T> __host__ __device__ static void compute(T a, T b, T c, T *out) {
#pragma clang fp contract(off)
        const T magnitude = __builtin_elementwise_abs(a);
        const bool both_are_numbers = a == a && b == b;
        *out++ = a + b;
        *out++ = a - c;
        *out++ = -b * magnitude;
        *out++ = a / b;
        *out++ = float(a) * 0.5f + 1;
        *out++ = __builtin_elementwise_sqrt(a);
        *out++ = __builtin_elementwise_floor(a);
        *out++ = __builtin_elementwise_ceil(a);
        *out++ = __builtin_elementwise_trunc(a);
        *out++ = __builtin_elementwise_roundeven(a);
        *out++ = __builtin_elementwise_round(a);
        *out++ = __builtin_elementwise_copysign(a, b == b ? b : T(1));
        *out++ = both_are_numbers ? __builtin_elementwise_max(a, b) + T(0) : 0;
        *out++ = a < b ? a : c;
        *out++ = !(a >= b) ? T(1) : T(2);
        *out++ = a != c ? T(4) : b;
        *out++ = __builtin_isfinite(a) + 2 * __builtin_isnormal(a) + 4 * __builtin_isinf(b);
        *out++ = float(a);
        *out++ = _Float16(float(a));
        *out++ = magnitude < 30000 ? int(a) : 0;
        *out++ = float(magnitude) < 1e18f ? long(a) % 1000 : 0;
        if constexpr (sizeof(T) > 2) {  // The CPU would round half-precision results twice.
            *out++ = __builtin_elementwise_fma(a, b, -c);
            *out++ = __builtin_ldexp(a, __builtin_isnormal(b) ? 17 : -20);
        }
    }
};

// Vectors of two become packed instructions.
struct Pairs {
    template <class T> __host__ __device__ static void compute(T a, T b, T c, T *out) {
#pragma clang fp contract(off)
        const Vector<T, 2> x = {a, b}, y = {c, a};
        const Vector<T, 2> results[] = {x + y,     x - y.yx,    x.xx * y,
                                        -x + T(2), x.yx * T(3), x < y ? x : y};
        for (auto result : results) {
            *out++ = result.x;
            *out++ = result.y;
        }
    }
};

// With a workgroup for each case, all operands are uniform, and scalar instructions are used.
enum Unit { VECTOR, SCALAR };

template <class Group, class T, Unit unit>
__global__ void evaluate(const T *__restrict__ operands, T *__restrict__ results) {
    const int i = unit == SCALAR ? blockIdx.x : blockIdx.x * blockDim.x + threadIdx.x;
    const T *mine = operands + OPERANDS * i;
    Group::compute(mine[0], mine[1], mine[2], results + MAX_RESULTS * i);
}

template <class T> T random_operand(int) {
    if (random_bits() % 4 == 0) return T(random_within(32)) / 2;
    const uint64_t sign = 1ul << (8 * sizeof(T) - 1), shift = random_bits() % 64;
    const uint64_t edges[] = {0, 1, ~0ul, sign, sign - 1, random_bits() >> shift};
    const uint64_t bits = random_bits() % 2 ? random_bits() : edges[random_bits() % 6];
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Which NaN comes out differs between processors.
template <class T> bool are_same(T a, T b) {
    return !memcmp(&a, &b, sizeof a) || (a != a && b != b);
}

template <class Group, class T, Unit unit = VECTOR> void compare(const std::string &name) {
    const auto operands = tabulate(OPERANDS * CASES, random_operand<T>);
    OnGpu<T> gpu_operands(operands), gpu_results(MAX_RESULTS * CASES);
    const int threads = unit == SCALAR ? 1 : 64;
    evaluate<Group, T, unit><<<CASES / threads, threads>>>(gpu_operands.data, gpu_results.data);
    const auto results = gpu_results.read();
    bool right = true, is_reported[MAX_RESULTS] = {};
    for (int i = 0; i < CASES; i++) {
        const T *in = &operands[OPERANDS * i], *got = &results[MAX_RESULTS * i];
        T expected[MAX_RESULTS] = {};
        Group::compute(in[0], in[1], in[2], expected);
        for (int r = 0; r < MAX_RESULTS; r++) {
            if (is_reported[r] || are_same(got[r], expected[r])) continue;
            printf("  result %d of %a, %a and %a is %a, not %a\n", r, double(in[0]), double(in[1]),
                   double(in[2]), double(got[r]), double(expected[r]));
            is_reported[r] = true;
            right = false;
        }
    }
    check("expressions/" + name, right);
}

void run() {
    compare<Integers, int8_t>("int8");
    compare<Integers, int16_t>("int16");
    compare<Integers, uint16_t>("uint16");
    compare<Integers, int32_t>("int32");
    compare<Integers, uint32_t>("uint32");
    compare<Integers, int64_t>("int64");
    compare<Integers, uint64_t>("uint64");
    compare<Integers, int32_t, SCALAR>("scalar int32");
    compare<Integers, uint64_t, SCALAR>("scalar uint64");
    compare<Reals, _Float16>("half");
    compare<Reals, float>("float");
    compare<Reals, double>("double");
    compare<Reals, _Float16, SCALAR>("scalar half");
    compare<Reals, float, SCALAR>("scalar float");
    compare<Pairs, uint16_t>("pairs of uint16");
    compare<Pairs, _Float16>("pairs of half");
    compare<Pairs, float>("pairs of float");
}

}  // namespace expressions
