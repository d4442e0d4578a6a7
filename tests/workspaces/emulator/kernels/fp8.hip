// The instructions that convert 8-bit floats, against HIP's implementation for the CPU.
#include <hip/hip_fp8.h>

#include <cmath>

#include "../checking.h"

namespace fp8 {

// Every half-precision number is converted. That takes in all ties, denormals and overflows.
enum { CASES = 1 << 16 };

struct Conversions {
    uint8_t encoded;
    float decoded, decoded_in_a_pair;
};

__host__ __device__ float input(int i) { return __builtin_bit_cast(_Float16, uint16_t(i)); }

// Case `i` encodes input(i) and decodes its own low byte, each in another byte of the register.
__global__ void convert([[maybe_unused]] Conversions *e4m3, [[maybe_unused]] Conversions *e5m2) {
#if defined(__gfx942__) || defined(__GFX12__)
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    e4m3[i].encoded = __builtin_amdgcn_cvt_pk_fp8_f32(1, input(i), -1, true) >> 24;
    e4m3[i].decoded = __builtin_amdgcn_cvt_f32_fp8(i << 8, 1);
    e4m3[i].decoded_in_a_pair = __builtin_amdgcn_cvt_pk_f32_fp8(i << 16, true)[0];
    e5m2[i].encoded = __builtin_amdgcn_cvt_pk_bf8_f32(input(i), 1, -1, false);
    e5m2[i].decoded = __builtin_amdgcn_cvt_f32_bf8(i << 24, 3);
    e5m2[i].decoded_in_a_pair = __builtin_amdgcn_cvt_pk_f32_bf8(i << 8, false)[1];
#endif
}

bool are_same(float a, float b) {
    return (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
}

template <class Format> float decoded(uint8_t byte) { return __builtin_bit_cast(Format, byte); }

// OCP's e5m2 is the upper byte of a half. HIP 6.4 would turn its infinities into finite numbers.
template <> float decoded<__hip_fp8_e5m2>(uint8_t byte) { return input(byte << 8); }

template <class Format>
void compare(const std::string &name, const std::vector<Conversions> &got) {
    const auto decode = decoded<Format>;
    // HIP's code overflows before it rounds, and OCP's specification after. They disagree on the
    // numbers within half a step above the largest, so those are left out.
    const uint8_t top = __hip_cvt_float_to_fp8(1e30f, __HIP_SATFINITE, Format::__default_interpret);
    const float largest = decode(top), midpoint = largest + (largest - decode(top - 1)) / 2;
    bool encodes = true, decodes = true;
    for (int i = 0; i < CASES; i++) {
        const uint8_t expected =
            __hip_cvt_float_to_fp8(input(i), __HIP_NOSAT, Format::__default_interpret);
        const bool is_disputed = std::abs(input(i)) > largest && std::abs(input(i)) <= midpoint;
        if (encodes && !is_disputed && !are_same(decode(got[i].encoded), decode(expected))) {
            printf("  %a became %#x, not %#x\n", input(i), got[i].encoded, expected);
            encodes = false;
        }
        decodes &= are_same(got[i].decoded, decode(i));
        decodes &= are_same(got[i].decoded_in_a_pair, decode(i));
    }
    check("fp8/to " + name, encodes);
    check("fp8/from " + name, decodes);
}

void run() {
#ifdef GENERIC
    const bool is_fnuz = false;  // gfx9-4-generic lacks the instructions.
#else
    const bool is_fnuz = gpu_is("gfx942");
#endif
    if (!is_fnuz && !gpu_is("gfx12")) return;
    OnGpu<Conversions> e4m3(CASES), e5m2(CASES);
    convert<<<CASES / 256, 256>>>(e4m3.data, e5m2.data);
    if (is_fnuz) {
        compare<__hip_fp8_e4m3_fnuz>("e4m3", e4m3.read());
        compare<__hip_fp8_e5m2_fnuz>("e5m2", e5m2.read());
    } else {
        compare<__hip_fp8_e4m3>("e4m3", e4m3.read());
        compare<__hip_fp8_e5m2>("e5m2", e5m2.read());
    }
}

}  // namespace fp8
