// Usage: kernels [GROUP...]
// Runs small kernels, and checks each against the CPU. With no GROUP, it runs them all.
//
// The groups are one translation unit, since HIP's headers take as long to compile as they do.
// Define WAVE64 with -mwavefrontsize64, and GENERIC with a target such as gfx11-generic.
#include "../checking.h"
#include "basics.hip"
#include "cooperative.hip"
#include "expressions.hip"
#include "fp8.hip"
#include "graphs.hip"
#include "matrices.hip"
#include "streams.hip"

int main(int count, char **words) {
    const std::pair<std::string, void (*)()> groups[] = {
        {"basics", basics::run},   {"expressions", expressions::run}, {"matrices", matrices::run},
        {"fp8", fp8::run},         {"graphs", graphs::run},           {"streams", streams::run},
        {"cooperative", cooperative::run},
    };
    for (const auto &[name, run] : groups)
        if (count == 1 || std::find(words + 1, words + count, name) != words + count) run();
    return wrong_checks != 0;
}
