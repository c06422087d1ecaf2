"""einsum, beside NumPy's, on whole numbers whose sums are exact in any order."""

import numpy as np
import opt_einsum
import pytest
from backends import resident
from memory import peak_bytes
from numpy.testing import assert_array_equal
from random_calls import disguise, pick
from sweeps import sweep

import tilegemm as tg


def draw_contraction(rng, types):
    letters = list("abcdeF")
    lengths = {
        letter: pick(rng, [1, 2, 3, 5, 9] if rng.random() < 0.98 else [0]) for letter in letters
    }
    words, arrays = [], []
    has_ellipsis = rng.random() < 0.3
    for _ in range(pick(rng, [1, 2, 2, 2, 3, 4])):
        word = "".join(rng.choice(letters, rng.integers(5), replace=rng.random() < 0.2))
        own = {letter: 1 if rng.random() < 0.1 else length for letter, length in lengths.items()}
        batch = [3, 2][rng.integers(3) :] if has_ellipsis else []
        values = rng.integers(-2, 3, batch + [own[letter] for letter in word])
        words.append("..." * has_ellipsis + word)
        arrays.append(disguise(rng, np.asarray(values).astype(pick(rng, types))))
    text = ",".join(words)
    if rng.random() < 0.8:
        used = [letter for letter in letters if letter in text]
        text += "->" + "".join(rng.permutation(used)[: rng.integers(5)]) + "..." * has_ellipsis
    return text, arrays


@pytest.mark.parametrize(
    "types", [["f8"], ["f4", "c8", "i1"], ["i1", "u1", "i4"], ["i1"], ["?"]], ids=str
)
def test_random_contractions(types):
    for seed in range(400):
        text, arrays = draw_contraction(np.random.default_rng(seed), types)
        if np.__version__ < "2" and any(x.ndim == 0 for x in arrays):
            continue  # Then the values of scalars decided the result's type.
        got, expected = tg.einsum(text, *arrays), np.einsum(text, *arrays)
        assert type(got) is type(expected), text
        assert_array_equal(got, expected, err_msg=f"seed {seed}: {text}", strict=True)


@pytest.mark.parametrize("seeds", sweep([range(4)], [range(4, 40)]))
def test_random_contractions_on_vulkan(seeds):
    for seed in seeds:
        text, arrays = draw_contraction(np.random.default_rng(seed), ["f4"])
        got = tg.einsum(text, *map(resident, arrays))
        assert isinstance(got, tg.DeviceArray)
        assert_array_equal(np.asarray(got), np.einsum(text, *arrays), err_msg=text)


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("bthd,bshd->bhts", [(2, 70, 4, 512), (2, 80, 4, 512)]),
        ("pqrs,qa->pars", [(40, 40, 20, 20), (40, 2)]),
        ("pqrs,rs->pq", [(20, 20, 40, 40), (40, 40)]),
        ("iij,jk->ik", [(100, 100, 100), (100, 3)]),
    ],
)
def test_strides_spare_a_copy(text, shapes):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-2, 3, shape).astype("f4") for shape in shapes]
    got = tg.einsum(text, *arrays)
    assert peak_bytes(lambda: tg.einsum(text, *arrays)) < got.nbytes + arrays[0].nbytes / 10
    assert_array_equal(got, np.einsum(text, *arrays))


def test_options():
    a, b, c = np.random.default_rng(0).integers(-9, 9, (3, 4, 4))
    expected = a @ b @ c
    for optimize in (True, "greedy", ("optimal", 99), ["einsum_path", (1, 2), (0, 1)], [(0, 1, 2)]):
        assert_array_equal(tg.einsum("ij,jk,kl", a, b, c, optimize=optimize), expected)
    assert_array_equal(tg.einsum(a, [0, 30], b, [30, 2], [2, 0]), (a @ b).T)
    assert tg.einsum("ij,jk->ki", a, b, order="F").flags.f_contiguous
    assert tg.einsum("ij,jk->ki", a, b, order="C").flags.c_contiguous
    assert tg.einsum("ij,jk", a / 2, b, dtype="i1", casting="unsafe").dtype == "i1"
    assert np.shares_memory(tg.einsum("ii->i", a), a)
    out = a.astype("f8")
    assert tg.einsum("ij,kj", out, b, out=out) is out
    assert_array_equal(out, a @ b.T)


def test_a_sum_is_never_a_view():
    a = np.ones((3, 1))
    assert not np.shares_memory(tg.einsum("ij->i", a), a)


def test_a_sum_of_no_terms_is_zero():
    assert_array_equal(tg.einsum("ij,jk->i", np.full((2, 2), np.inf), np.ones((2, 0))), [0, 0])


def test_float16_is_rounded_once():
    big, small = np.full((2, 2), 300, "f2"), np.full((2, 2), 2.0**-10, "f2")
    path = [(0, 1), (0, 1)]
    assert_array_equal(
        tg.einsum("ij,jk,kl", big, big, small, optimize=path), np.full((2, 2), 351.5, "f2")
    )


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (("ij,jk", np.ones((2, 3))), {}),
        (("ij,jk", np.ones((2, 3)), np.ones((2, 3))), {}),
        (("ijk", np.ones((2, 3))), {}),
        (("i", np.ones((2, 3))), {}),
        (("ii", np.ones((1, 3))), {}),
        (("i%", np.ones((2, 3))), {}),
        (("i..j", np.ones((2, 3))), {}),
        (("...i...", np.ones((2, 3))), {}),
        (("...j->j", np.ones((2, 3))), {}),
        (("ij->ii", np.ones((2, 3))), {}),
        (("ij->k", np.ones((2, 3))), {}),
        ((np.ones(2), [52]), {}),
        ((np.ones(2), [0.5]), {}),
        (("i",), {}),
        (("ij->j", np.ones((2, 3))), {"out": np.ones(2)}),
        (("ij->j", np.ones((2, 3))), {"out": np.ones(3, "f4")}),
        (("ij->j", np.ones((2, 3))), {"dtype": "f4"}),
        (("ij->j", np.ones((2, 3))), {"order": "W"}),
    ],
)
def test_errors_are_of_numpys_types(arguments, options):
    with pytest.raises((ValueError, TypeError)) as numpys:
        np.einsum(*arguments, **options)
    with pytest.raises(numpys.type):
        tg.einsum(*arguments, **options)


def test_as_a_back_end_of_opt_einsum(device):
    rng = np.random.default_rng(0)
    arrays = [
        rng.integers(-2, 3, shape).astype("f4") for shape in ((3, 4, 5), (5, 4, 6), (3, 6, 2))
    ]
    placed = [tg.to_device(x, device) for x in arrays]
    got = opt_einsum.contract("bij,jik,bkl->lb", *placed, backend="tilegemm")
    assert type(got) is type(placed[0])
    assert_array_equal(np.asarray(got), np.einsum("bij,jik,bkl->lb", *arrays))
