"""tilegemm.torch."""

import copy
import io
import pickle

import pytest
from processes import run_python

import tilegemm as tg

pytestmark = pytest.mark.interop


@pytest.fixture(scope="module", autouse=True)
def _import_torch():
    """Not at the top, because these tests are collected where PyTorch is not installed."""
    global torch, nn, Linear, convert
    import torch
    from torch import nn

    from tilegemm.torch import Linear, convert


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def assert_close(got, expected, limit=1e-5):
    torch.testing.assert_close(got, expected.detach(), rtol=0, atol=limit)


def converted_count(model):
    return sum(isinstance(layer, Linear) for layer in model.modules())


@pytest.mark.parametrize(
    ("dtype", "limit"),
    [("float32", 1e-6), ("float64", 1e-14), ("float16", 2**-10), ("bfloat16", 2**-7)],
)
@pytest.mark.parametrize("shape", [(70,), (5, 70), (3, 200, 70), (0, 70)])
@pytest.mark.parametrize("bias", [True, False])
def test_linear(dtype, limit, shape, bias):
    dtype = getattr(torch, dtype)
    original, x = nn.Linear(70, 90, bias, dtype=dtype), torch.randn(shape, dtype=dtype)
    got = Linear.from_module(original)(x)
    assert got.dtype == dtype
    assert_close(got.double(), original.double()(x.double()), 2 * limit)


@pytest.mark.parametrize("format", ["Q8_0", "Q4_0", "Q5_1"])
def test_quantised_weights(format):
    original, x = nn.Linear(70, 90), torch.randn(70, 5).T
    rounded = torch.from_numpy(tg.quantize(original.weight.detach(), format=format).dequantize())
    layer = Linear.from_module(original, format)
    assert torch.equal(layer.weight, rounded)
    assert_close(layer(x), x @ rounded.T + original.bias)
    fast = Linear.from_module(original, format, precision="fast")
    assert_close(fast(x), layer(x), 0.02)


@pytest.mark.parametrize("weights", ["packed", "Q4_1"])
def test_state_dicts_and_pickles_load_back(weights):
    original, x = nn.Linear(70, 90), torch.randn(5, 70)
    layer = Linear.from_module(original, weights)
    torch.save(layer.state_dict(), file := io.BytesIO())
    for state in (torch.load(io.BytesIO(file.getvalue())), original.state_dict()):
        blank = Linear(70, 90, weights=weights)
        assert not blank(x).any()
        blank.load_state_dict(state)
        assert torch.equal(blank(x), layer(x))
    for twin in (pickle.loads(pickle.dumps(layer)), copy.deepcopy(layer)):
        assert torch.equal(twin(x), layer(x))


def test_a_packed_layers_state_is_that_of_pytorchs():
    original = nn.Linear(70, 90)
    torch.testing.assert_close(Linear.from_module(original).state_dict(), original.state_dict())


@pytest.mark.parametrize(
    ("source", "message"),
    [((60, 90, "Q8_0"), "has shape"), ((70, 90, "Q4_0"), "has shape")],
)
def test_a_state_that_does_not_fit(source, message):
    state = Linear(*source[:2], weights=source[2]).state_dict()
    with pytest.raises(RuntimeError, match=message):
        Linear(70, 90, weights="Q8_0").load_state_dict(state)


def test_gradients_are_refused_not_lost():
    layer, x = Linear(4, 4), torch.ones(4, requires_grad=True)
    with pytest.raises(TypeError, match="requires a gradient"):
        layer(x)
    with torch.no_grad():
        assert layer(x).tolist() == [0] * 4


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda layer: layer(torch.ones(5)), ValueError, "takes 4 features"),
        (lambda layer: layer(torch.ones(4, dtype=int)), TypeError, "real floats"),
        (lambda layer: layer(torch.ones(4, device="meta")), TypeError, "is on meta"),
        (lambda layer: layer.to("meta"), TypeError, "only on the CPU"),
        (lambda layer: Linear(4, 4, weights="Q4_K"), ValueError, "'packed' or one of"),
        (lambda layer: Linear(4, 4, precision="best"), ValueError, "precision"),
    ],
)
def test_errors(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt(Linear(4, 4))


@pytest.mark.parametrize("is_inference", [False, True])
@pytest.mark.parametrize(
    "write",
    [
        lambda w: w.mul_(2),
        lambda w: w.data.zero_(),
        lambda w: w.__setitem__(0, 1),
        lambda w: w.T[0].zero_(),
        lambda w: nn.init.normal_(w),
        lambda w: torch._foreach_mul_([w], 2.0),
        lambda w: torch.add(w, 1, out=w),
        lambda w: setattr(w, "data", w + 1),
        lambda w: w.numpy().fill(1),
    ],
)
def test_writes_to_the_weight_are_refused_not_lost(write, is_inference):
    layer = Linear(4, 4)
    with (
        torch.inference_mode(is_inference),
        pytest.raises((RuntimeError, ValueError), match=r"in place|read-only"),
    ):
        write(layer.weight)


def test_pytorchs_layer_refuses_quantised_bytes():
    with pytest.raises(RuntimeError, match="size mismatch"):
        nn.Linear(18, 4).load_state_dict(Linear(18, 4, weights="Q4_0").state_dict())


def test_autocast_sets_the_type_of_the_result():
    with torch.autocast("cpu"):
        assert Linear(4, 4)(torch.ones(4)).dtype == torch.bfloat16


def test_the_weight_can_be_replaced_and_cast():
    layer, x, weight = Linear(4, 3, bias=False), torch.randn(4), torch.randn(3, 4)
    layer.weight = nn.Parameter(weight)
    assert_close(layer(x), weight @ x)
    assert layer.half().weight.dtype == torch.float16
    assert torch.equal(layer.weight, weight.half())
    assert torch.equal(Linear.from_module(layer).weight, weight.half())


def test_layers_that_read_their_childrens_weights():
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 2).eval(), torch.randn(3, 7, 32)
    expected = model(x)
    assert converted_count(convert(model)) == 4
    assert_close(model(x), expected)


def test_an_encoder_with_padding_takes_pytorchs_ordinary_path():
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    model = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).eval()
    x, padding = torch.randn(3, 7, 32), torch.arange(7) > torch.tensor([[6], [2], [4]])
    expected = model(x, src_key_padding_mask=padding)
    model.use_nested_tensor = True
    assert_close(convert(model)(x, src_key_padding_mask=padding), expected)


def test_tied_and_shared_layers():
    embedding, shared, head = nn.Embedding(50, 16), nn.Linear(16, 16), nn.Linear(16, 50, False)
    head.weight = embedding.weight
    model, tokens = nn.Sequential(embedding, shared, shared, head), torch.tensor([3, 4])
    expected, names = model(tokens), model.state_dict().keys()
    assert convert(model) is model
    assert model[1] is model[2]
    assert converted_count(model) == 2
    assert model.state_dict().keys() == names
    assert_close(model(tokens), expected)
    assert model[3].weight is embedding.weight
    embedding.weight[5] = 0
    assert not model(tokens)[:, 5].any()
    assert torch.equal(copy.deepcopy(model)(tokens), model(tokens))


def test_layers_that_do_more_than_multiply_are_left():
    class Doubling(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    model, x = nn.Sequential(Doubling(4, 4), nn.Linear(4, 4), nn.Linear(4, 4)), torch.randn(4)
    model[1].register_forward_hook(lambda _, __, y: y + 1)
    expected = model(x)
    assert converted_count(convert(model)) == 1
    assert_close(model(x), expected)
    assert isinstance(convert(nn.Linear(4, 4)), Linear)


def test_a_failure_converts_nothing():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4, device="meta"))
    with pytest.raises(TypeError, match=r"cannot convert 1: .* on meta"):
        convert(model)
    assert converted_count(model) == 0
    assert model[0].weight.requires_grad


def test_a_sentence_encoder():
    import transformers

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = transformers.AutoModel.from_pretrained(name)
    sentences = ["The ferry leaves at six.", "Most of the passengers work on the island."]
    tokens = transformers.AutoTokenizer.from_pretrained(name)(
        sentences, padding=True, return_tensors="pt"
    )
    expected = model(**tokens).last_hidden_state
    assert converted_count(convert(model)) == 37
    assert_close(model(**tokens).last_hidden_state, expected)


def test_a_model_that_asks_for_the_type_of_a_weight():
    import transformers

    config = transformers.T5Config(vocab_size=50, d_model=16, d_ff=32, num_layers=1, num_heads=2)
    model, tokens = transformers.T5ForConditionalGeneration(config).eval(), torch.tensor([[3, 4]])
    expected = model(tokens, decoder_input_ids=tokens).logits
    assert_close(convert(model)(tokens, decoder_input_ids=tokens).logits, expected)


@pytest.mark.linux
def test_it_runs_on_pytorchs_threads_and_in_a_forked_child():
    printed = run_python("""
        import torch, warnings
        from tilegemm.torch import Linear
        torch.set_num_threads(3)
        tg.set_num_threads(3)
        layer, x = Linear.from_module(torch.nn.Linear(512, 512)), torch.randn(512, 512)
        (x + x).sum()
        before = len(os.listdir("/proc/self/task"))
        y = layer(x).numpy()
        print(len(os.listdir("/proc/self/task")) <= before, flush=True)
        warnings.simplefilter("ignore")
        if os.fork() == 0:
            os._exit(0 if np.array_equal(layer(x).numpy(), y) else 1)
        print(os.wait()[1])
    """)
    assert printed.split() == ["True", "0"]
