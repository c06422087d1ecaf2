"""What is behind tilegemm.torch. Unlike the rest of the package, it imports PyTorch."""
