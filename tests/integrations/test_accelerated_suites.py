"""Other libraries' own tests, from their installed packages, under `tilegemm run`."""

import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.interop

SUITES = {
    "numpy._core.tests.test_multiarray": "matmul or Matmul or dot or Dot or Inner",
    "numpy._core.tests.test_einsum": "",
    "numpy._core.tests.test_numeric": "Tensordot",
    "numpy.linalg.tests.test_linalg": "not blas64 and not sdot_bug",
    "sklearn.covariance.tests.test_covariance": "",
    "sklearn.decomposition.tests.test_pca": "not sparse and not array_api",
    "sklearn.linear_model.tests.test_ridge": "ridge_regression and not sag",
    "sklearn.neural_network.tests.test_mlp": "",
}


@pytest.mark.parametrize("module", SUITES)
def test_it_passes_and_its_products_reach_us(tmp_path, module):
    options = ["-q", "-p", "no:cacheprovider", "-m", "not slow", "-k", SUITES[module]]
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "tilegemm",
            "run",
            "--report",
            "-m",
            "pytest",
            *options,
            "--pyargs",
            module,
        ],
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    assert re.search(r"tilegemm did [1-9][\d,]* products", done.stderr), done.stderr
