import copy
import math
from types import SimpleNamespace

import pytest
import torch
from tiny import PICNIC, small_talk

from modeling_quisg import layer_maps
from modeling_quisg.precision import fitting_dtype, int8_fits
from modeling_quisg.training.int8_base import use_int8_base
from modeling_quisg.training.lora import add_lora

CPU = torch.device("cpu")
needs_avx2 = pytest.mark.skipif(not int8_fits(CPU), reason="this CPU has no AVX2")


@pytest.mark.parametrize(
    ("features", "dtype", "int8"),
    [
        (["avx2", "avx512_bf16", "avx512_vnni"], torch.bfloat16, True),
        (["avx2"], torch.float32, True),
        (["avx"], torch.float32, False),
        (["neon", "bf16", "dot", "i8mm"], torch.float32, False),
    ],
)
def test_the_precision_follows_what_the_cpu_has(monkeypatch, features, dtype, int8):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(features, True))
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert (fitting_dtype(CPU), int8_fits(CPU), int8_fits(torch.device("cuda"))) == (dtype, int8, False)


@torch.no_grad()
def logits(model, tokenizer, *dialogues):
    inputs = model.prepare_inputs(tokenizer, [{"question": "Who?", "dialogue": own} for own in dialogues])
    return model(**inputs).start_logits[0, : inputs["attention_mask"][0].sum()]


@pytest.fixture
def in_int8(tiny_model):
    model = tiny_model(prune_after_layer=None, graph="none")
    model.reader.use_int8(True)
    return model


@needs_avx2
def test_int8_is_near_full_precision_whatever_else_is_in_the_batch(in_int8, tokenizer):
    alone, beside = logits(in_int8, tokenizer, PICNIC), logits(in_int8, tokenizer, PICNIC, small_talk(30))
    exact = logits(in_int8.set_base_dtype(torch.float32), tokenizer, PICNIC)
    assert torch.allclose(alone, beside, atol=1e-5)
    assert 0 < (alone - exact).abs().mean() < 0.05 * exact.std()


@needs_avx2
def test_int8_follows_the_weights_through_copying_and_training(in_int8, tokenizer):
    before = logits(in_int8, tokenizer, PICNIC)
    assert torch.equal(logits(copy.deepcopy(in_int8), tokenizer, PICNIC), before)
    weights = copy.deepcopy(in_int8.state_dict())
    weight = in_int8.train().reader.base.encoder.layer[0].output.dense.weight
    in_int8(**in_int8.prepare_inputs(tokenizer, question="Who?", dialogue=PICNIC)).start_logits.sum().backward()
    weight.data -= weight.grad.sign()
    assert not torch.allclose(logits(in_int8.eval(), tokenizer, PICNIC), before, atol=0.1)
    in_int8.load_state_dict(weights)
    assert torch.equal(logits(in_int8, tokenizer, PICNIC), before)


@needs_avx2
@pytest.mark.parametrize("dtype", [torch.float32, fitting_dtype(CPU)])
def test_tokens_of_any_size_keep_their_resolution(dtype):
    torch.manual_seed(0)
    linear = torch.nn.Linear(64, 8).requires_grad_(False).to(dtype)
    linear.bias.zero_()
    states = (torch.randn(200, 64) * torch.logspace(-3, 3, 200)[:, None]).to(dtype)
    exact, found = linear(states).float(), layer_maps.Int8Linear(linear.weight, linear.bias)(states.clone()).float()
    assert ((found - exact).norm(dim=1) / exact.norm(dim=1)).max() < 0.05


@needs_avx2
@pytest.mark.parametrize("coding", [layer_maps.EITHER_SIGN, layer_maps.AFTER_GELU])
def test_no_value_wraps_round_its_byte_or_is_off_by_more_than_half_a_step(coding):
    torch.manual_seed(0)
    states = torch.randn(1100, 64) * torch.logspace(-2, 3, 1100)[:, None]  # more rows than one block
    if coding is layer_maps.AFTER_GELU:
        states = torch.nn.functional.gelu(torch.cat([states, -states.abs()]))
    found = layer_maps.Int8Linear(torch.eye(64), keep_input=True, coding=coding).in_blocks(states, torch.float32)
    steps = (states.abs().amax(1, keepdim=True) / (255 - coding.zero)).clamp(min=coding.least_step)
    assert ((found - states).abs() / steps).max() < 0.51


@needs_avx2
@pytest.mark.parametrize("pattern", [[1], [-1], [1, -1], [1, 0], [1, 1, -1, -1], [0, 1, 1, 0], [1, 0, 1, 0, 0]])
@pytest.mark.parametrize("rows", [1, 300])
def test_the_largest_products_do_not_overflow(pattern, rows):
    weight = torch.tensor(pattern * 768, dtype=torch.float32)[:768].expand(48, -1)
    found = layer_maps.Int8Linear(weight)(torch.ones(rows, 768))
    torch.testing.assert_close(found, weight.sum(1).expand(rows, -1), rtol=0.01, atol=0.01)


@pytest.mark.parametrize(("features", "largest"), [(["avx2"], [5, 3]), (["avx2", "avx_vnni"], [3, 3])])
def test_weights_give_up_resolution_only_where_two_products_could_overflow(monkeypatch, features, largest):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(features, True))
    assert layer_maps._largest(torch.tensor([[1.0, -2, -3], [1, 2, -3]])).tolist() == largest


@needs_avx2
def test_a_channel_that_is_always_large_costs_the_others_no_resolution():
    torch.manual_seed(0)
    weight, (sample, states) = torch.randn(8, 64), torch.randn(2, 100, 64) + 500 * torch.eye(64)[0]
    found = layer_maps.Int8Linear(weight, sample=sample)(states)
    assert (found - states @ weight.T).std() < 0.03 * (states @ weight.T).std(0).mean()


@needs_avx2
@pytest.mark.parametrize("shift", [0, 90, 300, -90, -300])
def test_attention_is_a_softmax_however_large_its_scores(in_int8, shift):
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 2, 9, 8)
    query[..., 0], key[..., 0] = 1, shift
    found = layer_maps.Int8Maps(in_int8.reader.base.encoder.layer[0]).attend(query, key, value)
    assert torch.allclose(found, (query @ key.mT * math.log(2)).softmax(-1) @ value, atol=1e-3)


@needs_avx2
@pytest.mark.parametrize(("bf16", "autocast"), [(False, False), (False, True), (True, True)])
def test_training_over_an_int8_base_has_nearly_the_same_gradients(tiny_model, tokenizer, bf16, autocast):
    model = tiny_model(prune_after_layer=None, graph="none")
    inputs = model.prepare_inputs(tokenizer, question="Who?", dialogue=PICNIC)
    run = SimpleNamespace(lora_rank=4, lora_alpha=12, lora_first_layer=2, initial_delta=None)
    adapted = add_lora(model, (), run, SimpleNamespace(bf16=bf16)).eval()
    weights = [weight for weight in adapted.parameters() if weight.requires_grad]
    for weight in weights:
        torch.nn.init.normal_(weight, std=0.05)

    def gradient():
        with torch.autocast("cpu", enabled=autocast):
            loss = 1e-8 * adapted(**inputs).start_logits.square().sum()  # small gradients must not round to nothing
        return 1e8 * torch.cat([own.flatten() for own in torch.autograd.grad(loss, weights)])

    exact = gradient()
    use_int8_base(adapted, CPU)
    assert 0 < (gradient() - exact).norm() < 0.08 * exact.norm()


def test_an_int8_base_is_refused_where_it_cannot_run(tiny_model):
    for kind, device in (("distilbert", CPU), ("roberta", torch.device("cuda"))):
        with pytest.raises(ValueError, match="AVX2"):
            use_int8_base(tiny_model(kind), device)
