constexpr int kHipifyPasses = 0;
