import asyncio
import functools
import json
import random
import shutil
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import PIL.Image
import PIL.ImageDraw
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfmeval
from mfmeval import CaseError, InputError, Message, Request, StopRunError
from mfmeval.core.errors import TooLargeError
from mfmeval.media.encode import tile, to_image
from tests.support import tiny_models
from tests.support.entry_points import adapter, provider
from tests.support.local_models import Plain, answers, folder
from tests.support.sums import write_sums
from tests.support.tiny_models import IDS, picture

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
CHAT = ["llava", "qwen2.5-vl", "qwen3-vl"]
WINDOWED = ["gemma3", "gemma4", "gemma4-shared-keys"]
ONE_PICTURE = ["blip2-opt", "blip2-t5", "instructblip"]
TEXT_ONLY = ["llama", "sliding-window"]
LONG = " ".join(f"w{i}" for i in range(30))
A, B, C = picture(1), picture(2, 64, 32), picture(3)

TEXTS = [
    Request.user("where is it", max_tokens=5),
    Request.user(f"where is the ball {LONG}", max_tokens=9),
    Request.user(f"where is the box {LONG}", max_tokens=2),
    Request.user("where is it", max_tokens=12),
]
MIXED = [
    Request.user(A, "what colour is the ball", max_tokens=8),
    *TEXTS,
    Request.user(A, f"what colour is the box {LONG}", max_tokens=11),
    Request.user(C, "what colour is the ball", max_tokens=8),
    Request.user(A, B, C, "where is it", max_tokens=6),
    Request.user(A, C, B, "where is it", max_tokens=6),
    Request.user(A, B, C, f"where {LONG}", max_tokens=1),
    Request.user("what is", B, "w7", max_tokens=7),
]


@pytest.fixture
def watch(monkeypatch):
    """Calls a function with the inputs of each forward pass of a class of module."""

    def attach(path, function):
        import transformers

        family, name = path.split(".")
        module = getattr(getattr(transformers.models, family), f"modeling_{family}")
        forward = getattr(module, name).forward

        def watched(self, *args, **kwargs):
            function(args[0] if args else kwargs.get("pixel_values", kwargs.get("hidden_states")))
            return forward(self, *args, **kwargs)

        monkeypatch.setattr(getattr(module, name), "forward", watched)

    return attach


@pytest.mark.parametrize("name", [*CHAT, *WINDOWED, "qwen3.5", *ONE_PICTURE, *TEXT_ONLY])
def test_a_mixed_batch_gives_the_replies_of_a_plain_loop(name):
    requests = TEXTS if name in TEXT_ONLY else MIXED
    plain = Plain(folder(name), sees=name not in TEXT_ONLY)
    expected = [plain.text(request) for request in requests]
    replies = answers(f"hf:{folder(name)}", requests)
    assert [reply.text for reply in replies] == expected
    if name not in TEXT_ONLY:
        assert expected[0] != expected[6], "the picture must matter, or this test shows nothing"
    assert any(reply.cached_tokens for reply in replies) == (name != "blip2-t5")


@pytest.mark.parametrize("name", [*CHAT, *WINDOWED, "qwen3.5"])
def test_questions_on_a_picture_share_passes_and_keep_the_logits_of_a_plain_loop(name, monkeypatch):
    import torch

    from mfmeval.models.local.generation import Generation

    draw = random.Random(name)
    requests = [
        Request.user(
            *parts,
            " ".join(draw.choices(["w1", "w2", "w3"], k=draw.choice([1, 2, 4, 7, 40]))),
            max_tokens=draw.choice([1, 3, 8, 30]),
        )
        for parts in ([A], [A, "w5", B], ["w5", C])
        for _ in range(5)
    ]
    plain = Plain(folder(name))
    expected = [torch.cat(plain.run(request).logits) for request in requests]
    seen, passes = {}, []
    choose, forward = Generation.__call__, type(plain.model).forward

    def chosen(generation, ids, scores):
        seen.setdefault(generation, []).append(scores.clone())
        return choose(generation, ids, scores)

    @functools.wraps(forward)
    def counted(model, **inputs):
        output = forward(model, **inputs)
        passes.append(output.logits.shape[:2])
        return output

    init, order = Generation.__init__, []
    monkeypatch.setattr(Generation, "__init__", lambda g, *a: (order.append(g), init(g, *a))[1])
    monkeypatch.setattr(Generation, "__call__", chosen)
    monkeypatch.setattr(type(plain.model), "forward", counted)
    replies = answers(f"hf:{folder(name)},batch_size=6", requests)

    for generation, logits in zip(order, expected, strict=True):
        torch.testing.assert_close(torch.cat(seen[generation]), logits, atol=2e-3, rtol=0)
    assert all(reply.cached_tokens > 3 for reply in replies[1:5])
    assert max(rows for rows, _ in passes) == 6
    # Recurrent layers cannot read prompts together, and this window is shorter than a picture.
    assert any(prompts > 1 for _, prompts in passes) == (name not in ("qwen3.5", "gemma4"))


def test_an_architecture_that_cannot_read_prompts_together_is_still_batched(monkeypatch):
    from transformers.models.llama import modeling_llama

    path, make_mask = folder("llama"), modeling_llama.create_causal_mask

    def ignores_a_tree(attention_mask, **inputs):
        is_tree = attention_mask is not None and attention_mask.ndim == 4
        return make_mask(attention_mask=None if is_tree else attention_mask, **inputs)

    monkeypatch.setattr(modeling_llama, "create_causal_mask", ignores_a_tree)
    plain = Plain(path, sees=False)
    replies = answers(f"hf:{path}", TEXTS)
    assert [reply.text for reply in replies] == [plain.text(request) for request in TEXTS]
    assert all(reply.cached_tokens for reply in replies[1:])


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("llava", "clip.CLIPVisionEmbeddings"),
        ("qwen2.5-vl", "qwen2_5_vl.Qwen2_5_VisionPatchEmbed"),
        ("qwen3-vl", "qwen3_vl.Qwen3VLVisionPatchEmbed"),
        ("blip2-t5", "blip_2.Blip2VisionEmbeddings"),
        ("instructblip", "instructblip.InstructBlipVisionEmbeddings"),
    ],
)
def test_each_picture_is_encoded_once(watch, name, module):
    spec, calls = f"hf:{folder(name)}", []
    watch(module, calls.append)
    requests = [Request.user(p, f"w{i}", max_tokens=2) for i in range(3) for p in (A, B)]
    if name in CHAT:
        requests.append(Request.user(B, A, "w9", max_tokens=2))
    assert all(reply.text is not None for reply in answers(spec, requests))
    assert len(calls) == 2


@pytest.mark.parametrize("layout", [lambda x: list(x), lambda x: x.transpose(0, 1)])
def test_an_encoder_with_another_layout_is_cached_whole(layout):
    import torch

    from mfmeval.models.local.vision_cache import TensorCache, cache_vision_encoder

    encoder = SimpleNamespace(forward=layout)
    model = SimpleNamespace(get_encoder=lambda modality: encoder, base_model=None)
    cache_vision_encoder(model, TensorCache(10_000, max_entries=10))
    pixels = torch.arange(24.0).reshape(2, 3, 2, 2)
    torch.testing.assert_close(encoder.forward(pixels), layout(pixels))


def test_a_prefix_is_read_once_and_replies_grow_together(watch):
    spec, shapes = f"hf:{folder('llava')},batch_size=4", []
    watch("llama.LlamaRMSNorm", lambda states: shapes.append(tuple(states.shape[:2])))
    replies = answers(spec, [Request.user(A, f"{LONG} w{i}", max_tokens=6) for i in range(8)])
    assert [reply.cached_tokens for reply in replies] == [0] + [replies[0].input_tokens - 2] * 7
    assert max(rows for rows, _ in shapes) == 4
    passes = Counter(length for _, length in shapes)
    assert passes[replies[0].input_tokens] <= 3 * 5  # the first, and two checks; five norms a pass


def test_the_caches_stay_within_their_bytes():
    import torch

    from mfmeval.models.local.vision_cache import TensorCache

    held = TensorCache(1000, max_entries=10)
    for key in range(5):
        held.put(key, [torch.zeros(100)])
        held.get(0)
    held.put("too large", torch.zeros(251))
    assert (sorted(held), held.size) == ([0, 4], 800)


@pytest.mark.parametrize("room", [1, 2])
def test_it_backs_off_when_memory_runs_out(watch, room):
    import torch

    spec, refused = f"hf:{folder('llava')}", []
    expected = [reply.text for reply in answers(spec, MIXED)]

    def allocate(states):
        if len(states) > room:
            refused.append(len(states))
            raise torch.OutOfMemoryError("CUDA out of memory.")

    watch("llama.LlamaRMSNorm", allocate)
    assert [reply.text for reply in answers(spec, MIXED)] == expected
    assert 1 <= len(refused) <= 4


def test_a_request_that_never_fits_in_memory_fails_alone(watch):
    spec = f"hf:{folder('llama')}"

    def allocate(states):
        if states.shape[1] > 20:
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    watch("llama.LlamaRMSNorm", allocate)
    first, long, _, last, again = answers(spec, [*TEXTS, TEXTS[3]])
    assert again.cached_tokens, "the caches are whole again"
    assert isinstance(long, TooLargeError) and "out of memory" in str(long)
    assert last.text.startswith(first.text) and last.output_tokens == 12


def test_an_architecture_that_sharing_would_change_answers_one_at_a_time(monkeypatch):
    from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

    path, forward = folder("llama"), LlamaRotaryEmbedding.forward

    def restarts_positions(self, x, position_ids):
        return forward(self, x, position_ids - position_ids[:, :1])

    monkeypatch.setattr(LlamaRotaryEmbedding, "forward", restarts_positions)
    plain = Plain(path, sees=False)
    replies = answers(f"hf:{path}", TEXTS)
    assert [reply.text for reply in replies] == [plain.text(request) for request in TEXTS]
    assert not any(reply.cached_tokens for reply in replies)


@pytest.mark.parametrize("name", ["llava", "blip2-t5"])
def test_candidates_that_hold_little_of_the_mass_get_no_probabilities(name):
    request = Request.user(A, "is it red", max_tokens=3, candidates=("yes", "no"))
    first = Plain(folder(name)).run(request).logits[0][0].double().softmax(-1)
    yes, no = (float(first[IDS[w]] + first[IDS[w.capitalize()]]) for w in ("yes", "no"))
    alike = replace(request, candidates=("red ball", "red box"))
    _, reply, undecidable = answers(f"hf:{folder(name)}", [MIXED[0], request, alike])
    assert reply.notes["candidate_mass"] == pytest.approx(yes + no, rel=1e-2)
    assert yes + no < 0.5 and reply.probabilities is None
    assert undecidable.probabilities is None and "candidate_mass" not in undecidable.notes


def test_candidates_that_hold_most_of_the_mass_share_it(tmp_path):
    odds = {"Yes": 0.4, "yes": 0.05, "No": 0.15, "Yesterday": 0.3, "Well": 0.1}
    tiny_models.save_reciter(tmp_path, {"go": odds})
    (reply,) = answers(f"hf:{tmp_path}", [Request.user("?", candidates=("yes", "no"))])
    assert reply.probabilities == pytest.approx({"yes": 0.75, "no": 0.25}, abs=1e-3)


@pytest.mark.parametrize(
    ("opens", "closes"),
    [("[THINK]", "[/THINK]"), ("<|channel>", "<channel|>"), ("<think>", "</think>")],
)
@pytest.mark.parametrize("in_template", [False, True])
def test_thinking_is_found_though_special_tokens_mark_it(tmp_path, opens, closes, in_template):
    following = tiny_models.recital(f"go {opens} Answer: no. Yet {closes}")
    following[closes] = {"yes": 0.75, "no": 0.25}
    end = opens if in_template else "go"
    tiny_models.save_reciter(tmp_path, following, special=[opens, closes], prompt_end=end)
    requests = [Request.user("?", max_tokens=n, candidates=("yes", "no")) for n in (9, 3)]
    whole, cut_off = answers(f"hf:{tmp_path}", requests)
    assert (whole.said, whole.stop) == ("yes", "end")
    assert whole.probabilities == pytest.approx({"yes": 0.75, "no": 0.25}, abs=1e-3)
    assert "Answer: no." in cut_off.text
    assert (cut_off.said, cut_off.stop, cut_off.probabilities) == ("", "length", None)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch():
    requests = [Request.user(A, "w1", max_tokens=8, temperature=1.5, seed=s) for s in range(4)]
    together = answers(f"hf:{folder('llava')}", [*MIXED, *requests])[-4:]
    alone = answers(f"hf:{folder('llava')},batch_size=1", requests)
    assert [reply.text for reply in together] == [reply.text for reply in alone]
    assert len({reply.text for reply in alone}) == 4


@pytest.mark.parametrize(("name", "option"), [("instructblip", ""), ("llava", ",tile=true")])
def test_pictures_are_tiled_for_a_model_that_takes_one(name, option):
    requests = [Request.user(*p, "w1", max_tokens=6) for p in ([A, B, C], [tile([A, B, C])])]
    three, grid = answers(f"hf:{folder(name)}{option}", requests)
    assert (three.text, three.input_tokens) == (grid.text, grid.input_tokens)
    assert three.notes["tiled"] == 3 and "tiled" not in grid.notes


def test_a_text_too_long_for_the_q_former_still_reaches_the_language_model():
    (reply,) = answers(f"hf:{folder('instructblip')}", [Request.user(A, LONG, LONG, max_tokens=2)])
    assert (reply.input_tokens, reply.notes["qformer_tokens"]) == (64, 48)


def test_the_context_limits_a_reply_and_refuses_a_longer_request():
    requests = [Request.user("w1 " * words, max_tokens=50) for words in (250, 300)]
    short, refused = answers(f"hf:{folder('llama')}", requests)
    assert (short.stop, short.input_tokens + short.output_tokens) == ("length", 256)
    assert isinstance(refused, TooLargeError)
    assert "302 tokens and the model takes 256" in str(refused)


def test_a_reply_ends_at_the_end_token(tmp_path):
    path = shutil.copytree(folder("llama"), tmp_path / "model")
    (long,) = answers(f"hf:{path}", TEXTS[3:])
    words = long.text.split()
    (path / "generation_config.json").write_text(json.dumps({"eos_token_id": [2, IDS[words[2]]]}))
    (short,) = answers(f"hf:{path}", TEXTS[3:])
    assert (long.stop, short.stop, short.text.split()) == ("length", "end", words[:2])


def test_special_tokens_in_a_question_stay_text():
    messages = (Message("system", ("w1",)), Message("user", (A, "is <image> red </s>")))
    (reply,) = answers(f"hf:{folder('llava')}", [Request(messages, max_tokens=2)])
    assert reply.output_tokens == 2  # a second <image> would have had no picture


def test_a_text_model_says_that_it_cannot_see():
    assert not adapter(f"hf:{folder('llama')}").info.images
    assert adapter(f"hf:{folder('llava')}").info.images
    (refused,) = answers(f"hf:{folder('llama')}", MIXED[:1])
    assert isinstance(refused, CaseError)


def test_a_cancelled_request_leaves_the_batch():
    async def ask():
        model = adapter(f"hf:{folder('llama')},batch_size=1")
        first = asyncio.ensure_future(model.generate(Request.user("w1", max_tokens=200)))
        await asyncio.sleep(0)
        first.cancel()
        reply = await model.generate(TEXTS[0])
        await model.aclose()
        return reply

    assert asyncio.run(ask()).output_tokens == 5


def test_other_weights_or_settings_share_no_replies(tmp_path):
    suite, out = write_sums(tmp_path, 1), tmp_path / "run"
    path = shutil.copytree(folder("instructblip"), tmp_path / "instructblip")

    def new_calls(options=""):
        return mfmeval.dry_run(suite, f"hf:{path},max_tokens=1{options}", out=out)[0].calls

    assert mfmeval.run(suite, f"hf:{folder('instructblip')},max_tokens=1", out=out).calls == 1
    (path / "README.md").write_text("notes")
    shutil.copytree(folder("llama"), path / "checkpoint-500")
    assert new_calls(",batch_size=2") == 0
    assert new_calls(",dtype=bfloat16") == new_calls(",do_normalize=false") == 1
    for name in ("model.safetensors", "qformer_tokenizer/tokenizer.json"):
        original = (path / name).read_bytes()
        (path / name).write_bytes(original + b" ")
        assert new_calls() == 1
        (path / name).write_bytes(original)


def test_missing_weights_stop_the_run(tmp_path):
    path = shutil.copytree(folder("llama"), tmp_path / "model")
    config = json.loads((path / "config.json").read_text())
    (path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    for refused in answers(f"hf:{path}", TEXTS[:2]):
        assert isinstance(refused, StopRunError) and "weights are missing" in str(refused)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("{llava},do_resise=false", "Did you mean 'do_resize'"),
        ("{llava},bach_size=2", "Did you mean 'batch_size'"),
        ("{llava},do_resize=maybe", "should be a value like true"),
        ("{llava},dtype=int3", "one of auto, float32"),
        ("{llava},batch_size=0", "1 or more"),
        ("{llava},device=the gpu", "like auto, cpu or cuda:1"),
        ("{llava},revision=v2", "is a folder"),
        ("{llava}/..", "has no config.json"),
        ("{llava}/absent", "is not a folder"),
    ],
)
def test_a_bad_name_or_option_is_refused_before_loading(tmp_path, spec, message):
    with pytest.raises(InputError, match=message):
        model = "hf:" + spec.format(llava=folder("llava"))
        mfmeval.dry_run(write_sums(tmp_path, 1), model, out=tmp_path / "run")


@given(key=st.sampled_from(["do_resize", "size", "resample", "image_mean"]), text=st.text())
def test_any_image_setting_gives_a_value_or_our_error(key, text):
    try:
        assert key in provider("hf")(str(folder("llava")), **{key: text}).info.identity
    except InputError as error:
        assert "should be a value like" in str(error)


@pytest.mark.real_model
def test_smolvlm_answers_about_a_picture_as_a_plain_loop_does():
    drawing = PIL.Image.new("RGB", (320, 240), "white")
    PIL.ImageDraw.Draw(drawing).ellipse((80, 40, 240, 200), fill="red")
    circle = to_image(drawing)
    question = "Is the circle {}? Answer yes or no."
    requests = [
        Request.user(circle, question.format("red"), max_tokens=4, candidates=("yes", "no")),
        Request.user(circle, question.format("blue"), max_tokens=4, candidates=("yes", "no")),
        Request.user(circle, "What colour is the circle?", max_tokens=12),
    ]
    red, blue, colour = answers(f"hf:{SMOLVLM}", requests)
    assert red.probabilities["yes"] > 0.5 > blue.probabilities["yes"]
    assert "red" in colour.text.lower() and colour.stop == "end"
    assert colour.cached_tokens > 64 and colour.notes["do_image_splitting"] is False
    assert colour.text == Plain(SMOLVLM, do_image_splitting=False).text(requests[2])
