"""The reference notices the faults that the other tests rely on it to notice."""

import numpy as np
import pytest
from reference import assert_product, random_array


@pytest.mark.parametrize("dtype", ["f4", "f2", "f8", "c8"])
@pytest.mark.parametrize("signs", [np.asarray, np.abs], ids=["mixed", "positive"])
@pytest.mark.parametrize("left_out", [4096, 256, 64])
def test_a_result_without_one_chunk_of_k_fails(dtype, signs, left_out):
    rng = np.random.default_rng(0)
    a, b = (signs(random_array(rng, s, dtype)).astype(dtype) for s in ((3, 70001), (70001, 2)))
    result = np.promote_types(dtype, "f4")

    def product(first):
        return (a[:, first:].astype(np.promote_types(dtype, "f8")) @ b[first:]).astype(result)

    assert_product(product(0), a, b, dtype=result)
    for wrong in (product(left_out), 0 * product(0)):
        with pytest.raises(AssertionError, match="wrong, first at"):
            assert_product(wrong, a, b, dtype=result)


@pytest.mark.parametrize("k", [10, 5000, 70001])
def test_a_result_without_one_term_fails(k):
    rng = np.random.default_rng(0)
    a, b = random_array(rng, (3, k)), random_array(rng, (k, 5))
    with pytest.raises(AssertionError, match="wrong, first at"):
        assert_product((a[:, 1:].astype("f8") @ b[1:]).astype("f4"), a, b)
