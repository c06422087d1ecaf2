"""Programs that have never heard of tilegemm. Each sets up its data, and returns what is timed."""

import importlib
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

_Run = Callable[[], Any]
_Rng = np.random.Generator


def _regression_data(rng: _Rng, samples: int, features: int) -> tuple[Any, Any]:
    x = rng.standard_normal((samples, features))
    return x, x @ rng.standard_normal(features) + rng.standard_normal(samples)


def ridge(rng: _Rng) -> _Run:
    model = importlib.import_module("sklearn.linear_model").Ridge
    x, y = _regression_data(rng, 8000, 600)
    return lambda: model().fit(x, y).coef_


def pca(rng: _Rng) -> _Run:
    model = importlib.import_module("sklearn.decomposition").PCA
    x = rng.standard_normal((6000, 1500)) / np.arange(1, 1501)
    return lambda: model(10, svd_solver="randomized", random_state=0).fit(x).explained_variance_


def nmf(rng: _Rng) -> _Run:
    factorise = importlib.import_module("sklearn.decomposition").non_negative_factorization
    x = rng.random((3000, 1200))
    options = {"init": "random", "solver": "mu", "max_iter": 15, "tol": 0, "random_state": 0}
    return lambda: factorise(x, n_components=12, **options)[1]


def perceptron(rng: _Rng) -> _Run:
    model = importlib.import_module("sklearn.neural_network").MLPRegressor
    x, y = _regression_data(rng, 4000, 784)
    return lambda: (
        model(hidden_layer_sizes=(256,), random_state=0).partial_fit(x, y).predict(x[:100])
    )


def covariance(rng: _Rng) -> _Run:
    x = rng.standard_normal((400, 10_000))
    return lambda: np.cov(x)


def kalman_filter(rng: _Rng) -> _Run:
    states, sensors = 200, 50
    step = np.linalg.qr(rng.standard_normal((states, states)))[0] * 0.99
    view = rng.standard_normal((sensors, states))
    readings = rng.standard_normal((30, sensors))

    def run() -> Any:
        x, p = np.zeros(states), np.eye(states)
        for reading in readings:
            x, p = step @ x, step @ p @ step.T + 0.01 * np.eye(states)
            gain = np.linalg.solve(view @ p @ view.T + np.eye(sensors), view @ p).T
            x, p = x + gain @ (reading - view @ x), p - gain @ (view @ p)
        return x

    return run


def conjugate_gradients(rng: _Rng) -> _Run:
    """Eight right-hand sides at once."""
    noise = rng.standard_normal((2000, 2000))
    a = noise + noise.T + 140 * np.eye(2000)
    b = rng.standard_normal((2000, 8))

    def run() -> Any:
        x, residual, direction = np.zeros_like(b), b, b
        for _ in range(20):
            image, size = a @ direction, (residual**2).sum(0)
            length = size / (direction * image).sum(0)
            x, residual = x + length * direction, residual - length * image
            direction = residual + (residual**2).sum(0) / size * direction
        return x

    return run


def quantum_circuit(rng: _Rng) -> _Run:
    """A layer of two-qubit gates on a state vector."""
    qubits = 18
    gates = np.linalg.qr(rng.standard_normal((qubits - 1, 4, 8)).view(complex))[0]

    def run() -> Any:
        state = np.full(2**qubits, 2 ** (-qubits / 2), complex)
        for qubit, gate in enumerate(gates):
            state = gate @ state.reshape(2**qubit, 4, -1)
        return state.ravel()

    return run


def transforms(rng: _Rng) -> _Run:
    """The poses of many arms of six joints, and a point on each."""
    joints = rng.standard_normal((6, 50_000, 4, 4)) / 2
    points = rng.standard_normal((50_000, 4, 1))

    def run() -> Any:
        pose = joints[0]
        for joint in joints[1:]:
            pose = pose @ joint
        return pose @ points

    return run


def network(rng: _Rng) -> _Run:
    """Steps of training on batches of 32."""
    sizes = (784, 1024, 1024, 10)
    start = [rng.standard_normal(pair, "f4") / 32 for pair in itertools.pairwise(sizes)]
    batches = rng.standard_normal((10, 32, 784), "f4")

    def run() -> Any:
        weights = [w.copy() for w in start]
        for x in batches:
            layers = [x]
            for w in weights:
                layers.append(np.tanh(layers[-1] @ w))
            error = layers.pop() * 1e-3
            for w, layer in zip(weights[::-1], layers[::-1], strict=True):
                gradient, error = layer.T @ error, error @ w.T * (1 - layer**2)
                w -= gradient
        return weights[-1]

    return run


def subspace_iteration(rng: _Rng) -> _Run:
    noise = rng.standard_normal((1500, 1500))
    a, start = noise + noise.T, rng.standard_normal((1500, 16))

    def run() -> Any:
        basis = start
        for _ in range(10):
            basis = np.linalg.qr(a @ basis)[0]
        return np.linalg.eigvalsh(basis.T @ a @ basis)

    return run


def markov_chain(rng: _Rng) -> _Run:
    moves = rng.dirichlet(np.ones(700), 700)
    return lambda: np.linalg.matrix_power(moves, 20)


WITH_SCIKIT_LEARN = (ridge, pca, nmf, perceptron)
PROGRAMS = (
    *WITH_SCIKIT_LEARN,
    covariance,
    kalman_filter,
    conjugate_gradients,
    quantum_circuit,
    transforms,
    network,
    subspace_iteration,
    markov_chain,
)
