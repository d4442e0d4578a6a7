// Matrix instructions, D = A × B + C, against a plain product on the CPU.
//
// Which lane and register holds which element is as AMD's Matrix Instruction Calculator has it
// (github.com/ROCm/amd_matrix_instruction_calculator) before gfx12. For gfx12 in waves of 32, rocBLAS's
// kernels confirm the layout; in waves of 64, nothing independent does. A product is the same for
// any order of k that A and B share. Elements are from -3 to 3, so every type is exact.
#include "../checking.h"

namespace matrices {

enum { MAX_SIDE = 32, MAX_PRODUCTS = 24 };

struct Inputs {
    int a[MAX_SIDE][MAX_SIDE], b[MAX_SIDE][MAX_SIDE], c[MAX_SIDE][MAX_SIDE];
};

struct Product {
    char name[40];
    int side, depth;
    float d[MAX_SIDE][MAX_SIDE];
};

// The formats of A and B. Each gives the bits of a number from -3 to 3.
template <int width> struct Integer {
    static constexpr int bits = width;
    __device__ static uint64_t encode(int value) { return value & ((1 << bits) - 1); }
};

template <int width, int fraction_bits, uint64_t bias> struct Real {
    static constexpr int bits = width;
    __device__ static uint64_t encode(int value) {
        const uint64_t sign = value < 0, size = abs(value);
        const uint64_t exponent = bias + (size > 1), half = size == 3;
        if (!value) return 0;
        return sign << (bits - 1) | exponent << fraction_bits | half << (fraction_bits - 1);
    }
};

using I4 = Integer<4>;
using I8 = Integer<8>;
using F16 = Real<16, 10, 15>;
using Bf16 = Real<16, 7, 127>;
using F32 = Real<32, 23, 127>;
using F64 = Real<64, 52, 1023>;
#ifdef __gfx942__  // Its formats are the FNUZ ones, whose bias is one more than OCP's.
using Fp8 = Real<8, 3, 8>;
using Bf8 = Real<8, 2, 16>;
#else
using Fp8 = Real<8, 3, 7>;
using Bf8 = Real<8, 2, 15>;
#endif

#if defined(WAVE64) || defined(__GFX9__)
constexpr int LANES = 64;
#else
constexpr int LANES = 32;
#endif

// Layouts. D is `side` by `side`, and A is `side` by `depth`. A lane holds `inputs` elements of A's
// row `lane % side` from `first_k` on, and B's column likewise. It holds `outputs` elements of that
// column of C and D, one in every `stride` places, of which number `i` is in `row`.
template <int side_, int depth_> struct Spread {
    static constexpr int side = side_, depth = depth_, stride = 1;
    static constexpr int inputs = side * depth / LANES, outputs = side * side / LANES;
    __device__ static int first_k(int lane) { return lane / side * inputs; }
};

template <int side, int depth> struct Mfma : Spread<side, depth> {
    __device__ static int row(int lane, int i) { return 8 * (i / 4) + 4 * (lane / side) + i % 4; }
};

struct MfmaF64 : Spread<16, 4> {
    __device__ static int row(int lane, int i) { return 4 * i + lane / 16; }
};

// Each group of 16 lanes holds all of A and B. A result of 16 bits takes half of a register.
template <int stride_> struct Wmma11 : Spread<16, 16> {
    static constexpr int inputs = 16, stride = stride_;
    __device__ static int first_k(int) { return 0; }
    __device__ static int row(int lane, int i) { return LANES / 16 * i + lane / 16; }
};

struct Wmma12 : Spread<16, 16> {
    __device__ static int row(int lane, int i) { return 8 * (lane / 16 % 2) + 4 * (lane / 32) + i; }
};

// A lane's registers, which become whichever type a builtin asks for.
template <class Word, int count> struct Registers {
    Word words[count] = {};

    template <class T> __device__ operator T() const {
        static_assert(sizeof(T) == sizeof words);
        return __builtin_bit_cast(T, words);
    }
};

template <class Format, int count, class Element> __device__ auto pack(Element element) {
    Registers<uint32_t, count * Format::bits / 32> packed;
    for (int i = 0; i < count; i++) {
        const uint64_t bits = Format::encode(element(i));
        const int at = i * Format::bits;
        packed.words[at / 32] |= bits << at % 32;
        if (Format::bits == 64) packed.words[at / 32 + 1] = bits >> 32;
    }
    return packed;
}

template <class Layout, class FormatA, class FormatB, class Sum, class Instruction>
__device__ void multiply(const Inputs &in, Product &out, const char *name,
                         Instruction instruction) {
    const int lane = threadIdx.x, line = lane % Layout::side, k = Layout::first_k(lane);
    using Sums = Registers<Sum, Layout::outputs * Layout::stride>;
    const auto a = pack<FormatA, Layout::inputs>([&](int i) { return in.a[line][k + i]; });
    const auto b = pack<FormatB, Layout::inputs>([&](int i) { return in.b[k + i][line]; });
    Sums c;
    for (int i = 0; i < Layout::outputs; i++)
        c.words[i * Layout::stride] = Sum(float(in.c[Layout::row(lane, i)][line]));
    const auto d = __builtin_bit_cast(Sums, instruction(a, b, c));
    for (int i = 0; i < Layout::outputs; i++)
        out.d[Layout::row(lane, i)][line] = float(d.words[i * Layout::stride]);
    out.side = Layout::side;
    out.depth = Layout::depth;
    for (int i = 0; name[i]; i++) out.name[i] = name[i];
}

// Multiplies with one builtin, whose arguments follow its name.
#define TRY(Layout, FormatA, FormatB, Sum, builtin, ...)                                           \
    multiply<Layout, FormatA, FormatB, Sum>(*in, *out++, #builtin, [](auto a, auto b, auto c) {    \
        return BUILTIN(builtin)(__VA_ARGS__);                                                      \
    })

#if defined(__GFX9__)
#define BUILTIN(name) __builtin_amdgcn_##name
#elif defined(__GFX11__) && defined(WAVE64)
#define BUILTIN(name) __builtin_amdgcn_##name##_w64
#elif defined(__GFX11__)
#define BUILTIN(name) __builtin_amdgcn_##name##_w32
#elif defined(WAVE64)
#define BUILTIN(name) __builtin_amdgcn_##name##_w64_gfx12
#else
#define BUILTIN(name) __builtin_amdgcn_##name##_w32_gfx12
#endif

template <int depth> using Mfma16 = Mfma<16, depth>;
template <int depth> using Mfma32 = Mfma<32, depth>;

// Fills one Product for each instruction that the target has.
__global__ void multiply_in_every_way([[maybe_unused]] const Inputs *in,
                                      [[maybe_unused]] Product *out) {
    if (threadIdx.x >= LANES) return;
#if defined(__GFX9__)
    TRY(Mfma16<4>, F32, F32, float, mfma_f32_16x16x4f32, a, b, c, 0, 0, 0);
    TRY(Mfma32<2>, F32, F32, float, mfma_f32_32x32x2f32, a, b, c, 0, 0, 0);
    TRY(Mfma16<16>, F16, F16, float, mfma_f32_16x16x16f16, a, b, c, 0, 0, 0);
    TRY(Mfma32<8>, F16, F16, float, mfma_f32_32x32x8f16, a, b, c, 0, 0, 0);
    TRY(Mfma16<16>, Bf16, Bf16, float, mfma_f32_16x16x16bf16_1k, a, b, c, 0, 0, 0);
    TRY(Mfma32<8>, Bf16, Bf16, float, mfma_f32_32x32x8bf16_1k, a, b, c, 0, 0, 0);
    TRY(MfmaF64, F64, F64, double, mfma_f64_16x16x4f64, a, b, c, 0, 0, 0);
#endif
#if defined(__gfx90a__)
    TRY(Mfma16<16>, I8, I8, int, mfma_i32_16x16x16i8, a, b, c, 0, 0, 0);
    TRY(Mfma32<8>, I8, I8, int, mfma_i32_32x32x8i8, a, b, c, 0, 0, 0);
#elif defined(__GFX9__)
    TRY(Mfma16<32>, I8, I8, int, mfma_i32_16x16x32_i8, a, b, c, 0, 0, 0);
    TRY(Mfma32<16>, I8, I8, int, mfma_i32_32x32x16_i8, a, b, c, 0, 0, 0);
#endif
#if defined(__gfx942__)
    TRY(Mfma16<8>, F32, F32, float, mfma_f32_16x16x8_xf32, a, b, c, 0, 0, 0);
    TRY(Mfma32<4>, F32, F32, float, mfma_f32_32x32x4_xf32, a, b, c, 0, 0, 0);
    TRY(Mfma16<32>, Fp8, Fp8, float, mfma_f32_16x16x32_fp8_fp8, a, b, c, 0, 0, 0);
    TRY(Mfma16<32>, Fp8, Bf8, float, mfma_f32_16x16x32_fp8_bf8, a, b, c, 0, 0, 0);
    TRY(Mfma32<16>, Bf8, Fp8, float, mfma_f32_32x32x16_bf8_fp8, a, b, c, 0, 0, 0);
    TRY(Mfma32<16>, Bf8, Bf8, float, mfma_f32_32x32x16_bf8_bf8, a, b, c, 0, 0, 0);
#endif
#if defined(__GFX11__)
    TRY(Wmma11<1>, F16, F16, float, wmma_f32_16x16x16_f16, a, b, c);
    TRY(Wmma11<1>, Bf16, Bf16, float, wmma_f32_16x16x16_bf16, a, b, c);
    TRY(Wmma11<2>, F16, F16, _Float16, wmma_f16_16x16x16_f16, a, b, c, false);
    TRY(Wmma11<2>, Bf16, Bf16, __bf16, wmma_bf16_16x16x16_bf16, a, b, c, false);
    TRY(Wmma11<1>, I8, I8, int, wmma_i32_16x16x16_iu8, true, a, true, b, c, false);
    TRY(Wmma11<1>, I4, I4, int, wmma_i32_16x16x16_iu4, true, a, true, b, c, false);
#endif
#if defined(__GFX12__)
    TRY(Wmma12, F16, F16, float, wmma_f32_16x16x16_f16, a, b, c);
    TRY(Wmma12, Bf16, Bf16, float, wmma_f32_16x16x16_bf16, a, b, c);
    TRY(Wmma12, F16, F16, _Float16, wmma_f16_16x16x16_f16, a, b, c);
    TRY(Wmma12, Bf16, Bf16, __bf16, wmma_bf16_16x16x16_bf16, a, b, c);
    TRY(Wmma12, I8, I8, int, wmma_i32_16x16x16_iu8, true, a, true, b, c, false);
    TRY(Wmma12, Fp8, Bf8, float, wmma_f32_16x16x16_fp8_bf8, a, b, c);
    TRY(Wmma12, Bf8, Fp8, float, wmma_f32_16x16x16_bf8_fp8, a, b, c);
#endif
}

bool is_right(const Inputs &in, const Product &product) {
    for (int row = 0; row < product.side; row++)
        for (int column = 0; column < product.side; column++) {
            int sum = in.c[row][column];
            for (int k = 0; k < product.depth; k++) sum += in.a[row][k] * in.b[k][column];
            if (product.d[row][column] != sum) return false;
        }
    return true;
}

void run() {
    if (gpu_is("gfx10")) return;  // It has no matrix instructions.
    Inputs inputs;
    for (auto *matrix : {&inputs.a, &inputs.b, &inputs.c})
        for (auto &row : *matrix)
            for (int &element : row) element = random_within(3);
    OnGpu<Inputs> gpu_inputs(std::vector<Inputs>{inputs});
    OnGpu<Product> gpu_products(MAX_PRODUCTS);
    multiply_in_every_way<<<1, 64>>>(gpu_inputs.data, gpu_products.data);
    const auto products = gpu_products.read();
    check("matrices/some were multiplied", products[0].side);
    for (const Product &product : products)
        if (product.side) check(std::string("matrices/") + product.name, is_right(inputs, product));
}

}  // namespace matrices
