"""What is behind tilegemm.torch. Unlike the rest of the package, it imports PyTorch.

Users' pickles of converted models name `Weights` and `TiedLinear` by their modules, and hold their
attributes, so all of those are permanent.
"""
