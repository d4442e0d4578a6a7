"""Caffe2, and the libraries that succeeded it in the PyTorch tree."""
