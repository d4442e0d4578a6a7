raise ImportError("the source was imported in place of the wheel")
