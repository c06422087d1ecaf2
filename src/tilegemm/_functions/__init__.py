"""NumPy's products, with its signatures, on top of gemm."""
