"""PyTorch's linear layers on tilegemm, for inference on the CPU."""

from tilegemm._torch.convert import convert
from tilegemm._torch.linear import Linear

__all__ = ["Linear", "convert"]
