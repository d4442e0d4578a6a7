raise ImportError("upstream ignores this file on ROCm")
