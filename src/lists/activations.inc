// The activations: a number from 1 up, a name for C++ and GLSL, and the name that users give.
#define ACTIVATIONS(ROW)       \
  ROW(1, Relu, relu)           \
  ROW(2, Gelu, gelu)           \
  ROW(3, GeluTanh, gelu_tanh)  \
  ROW(4, Silu, silu)           \
  ROW(5, Tanh, tanh)           \
  ROW(6, Sigmoid, sigmoid)
