raise ImportError("this is the checkout, which has no torch._C")
