# The product of tilegemm.torch.Linear, which runs on PyTorch's own threads.


def set_openmp(size_t parallel, size_t thread_number):
    """Takes the addresses of GOMP_parallel and omp_get_thread_num."""
    native.openmp.thread_number = <native.OpenMpThreadNumber>thread_number
    native.openmp.parallel = <native.OpenMpParallel>parallel


def linear(x, weights, bias, dtype, precision, int team_size):
    native.openmp_team_size = team_size
    try:
        return evaluate(
            x, weights, None, 1, None, bias, None, None, False, False, False, False, False, None,
            dtype, None, precision, False,
        )
    finally:
        native.openmp_team_size = 0
