"""A local model sees what the run says it saw: native video, and pictures in their places."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import mfmeval
from mfmeval import Case, InputError, Media, Message, Request, StopRunError, Suite
from mfmeval.media.captions import captioned
from tests.support import tiny_models
from tests.support.clips import to_pil, write_clip
from tests.support.entry_points import adapter
from tests.support.local_models import Plain, answers, folder, with_template
from tests.support.tiny_models import TEMPLATE, picture

A, B = picture(1), picture(2, 64, 32)


def clip(seed, step=0.5, count=4):
    return [picture(seed + n, time=2 + n * step) for n in range(count)]


def asking(*parts):
    """A request in which each list of frames is a clip, as the media library writes it."""
    groups = (captioned(part) if isinstance(part, list) else [part] for part in parts)
    return Request.user(*(part for group in groups for part in group), max_tokens=6)


def plain_video_reply(plain, parts):
    """As from a file of 10 frames a second, of which a model card's code sampled these."""
    content, metadata, settings = [], [], {}
    for part in parts:
        if isinstance(part, list):
            indices = [round(frame.time * 10) for frame in part]
            total = (indices[1] - indices[0]) * len(part)
            metadata.append({"fps": 10, "frames_indices": indices, "total_num_frames": total})
            settings = {"video_metadata": metadata, "do_sample_frames": False}
            settings["fps"] = 10 * len(part) / total
            content.append({"type": "video", "video": np.stack([to_pil(f) for f in part])})
        elif isinstance(part, str):
            content.append({"type": "text", "text": part})
        else:
            content.append({"type": "image", "image": to_pil(part)})
    inputs = plain.processor.apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        processor_kwargs=settings,
    )
    return plain.said(plain.generate(inputs, 6)), inputs["input_ids"].shape[1]


@pytest.mark.parametrize("name", ["qwen2.5-vl", "qwen3-vl", "gemma4", "qwen-omni"])
def test_native_video_gives_the_replies_of_a_plain_generate(name):
    from transformers import Qwen2_5OmniThinkerForConditionalGeneration as Qwen2_5OmniThinker

    cases = [
        (clip(10), "where is it"),
        (clip(20), "where is it"),
        (clip(10, step=2), "where is it"),
        (clip(10), "where is the ball"),
        (A, "w1", clip(10, count=3), "where is it"),
        (clip(10, count=2), "w1", clip(20, count=2), "w2"),
        (clip(10, count=2), "w1", clip(30, count=2), "w2"),
        (A, "where is it"),
    ]
    plain = Plain(folder(name), loader=Qwen2_5OmniThinker if name == "qwen-omni" else None)
    expected = [plain_video_reply(plain, parts) for parts in cases]
    replies = answers(f"hf:{folder(name)},video=true", [asking(*parts) for parts in cases])
    assert [(reply.text, reply.input_tokens) for reply in replies] == expected
    assert [reply.notes.get("clips") for reply in replies] == ["video"] * 7 + [None]
    assert expected[0] != expected[1], "the frames must matter, or this test shows nothing"
    assert expected[0] != expected[2] or name == "qwen3-vl", "and so must their times"
    assert replies[3].cached_tokens > 10


def test_a_run_with_native_video_follows_its_frames_and_span_and_says_so(tmp_path, monkeypatch):
    from transformers import Qwen3VLProcessor

    written, write = [], Qwen3VLProcessor.replace_video_token

    def watched(*args, **kwargs):
        written.append(write(*args, **kwargs))
        return written[-1]

    monkeypatch.setattr(Qwen3VLProcessor, "replace_video_token", watched)
    medium = Media(write_clip(tmp_path / "a.mp4", 75), start=1, end=2.24)
    case = Case(id="a", kind="yes_no", question="w1", answer="yes", media=(medium,))
    model = f"hf:{folder('qwen3-vl')},max_tokens=1,video=true"
    run = mfmeval.run(Suite(name="one", cases=[case]), model, frames=4, out=tmp_path / "run")
    assert run.complete and "video=true" in run.results["model"][0]
    # Frames at 1.0, 1.4, 1.8 and 2.2 s, which the model takes in pairs.
    assert re.findall(r"<([\d.]+) seconds>", written[0]) == ["1.2", "2.0"]
    assert run.summary.notes == ()
    run = mfmeval.run(Suite(name="one", cases=[case]), model, frames=1, out=tmp_path / "run")
    assert "as frames despite video=true" in run.summary.notes[0]


def test_a_clip_that_cannot_be_a_video_goes_as_frames_and_says_so(caplog):
    untimed = [replace(frame, time=None) for frame in clip(10, count=2)]
    uneven = [picture(1, time=0), picture(2, 64, 32, time=1)]
    requests = [asking(frames) for frames in (clip(10, count=1), untimed, uneven)]
    *native, mixed = answers(
        f"hf:{folder('qwen3-vl')},video=true", [*requests, asking(untimed, clip(10))]
    )
    assert native == answers(f"hf:{folder('qwen3-vl')}", requests)
    assert [reply.notes["clips"] for reply in [*native, mixed]] == ["frames"] * 3 + ["both"]
    assert "Give a folder of frames its fps" in caplog.text


def test_a_model_that_takes_no_video_is_refused(tmp_path):
    with pytest.raises(InputError, match="takes no video"):
        adapter(f"hf:{folder('llama')},video=true")
    with pytest.raises(InputError, match="not both"):
        adapter(f"hf:{folder('qwen3-vl')},video=true,tile=true")
    (refused,) = answers(f"hf:{folder('llava')},video=true", [asking(clip(10))])
    assert isinstance(refused, StopRunError) and "takes no video" in str(refused)


def template(body):
    return (
        "{% for m in messages %}{{ m.role }} " + body + "{% endfor %}"
        "{% if add_generation_prompt %}assistant{% endif %}"
    )


PICTURES = "{% for c in m.content if c.type == 'image' %}<image> {% endfor %}"
WORDS = "{% for c in m.content if c.type == 'text' %}{{ c.text }} {% endfor %}"
MISPLACING = {
    "pictures first": template(PICTURES + WORDS),
    "pictures last": template(WORDS + PICTURES),
    "one picture": template(PICTURES.replace("<image>", "{{ '<image>' * loop.first }}") + WORDS),
    "no pictures": template(WORDS),
    "one text": template(PICTURES + WORDS.replace("c.text", "c.text * loop.first")),
    "expects a text": template("{{ m.content + ' ' }}"),
    "prints the list": template("{{ m.content }} "),
}
EXAMPLE = (Message("user", ("w4", B)), Message("assistant", ("yes",)), Message("user", (A, "w5")))
PLACED = [
    asking("w1", A, "w2", B, "where is it"),
    asking(A, B, "where is it"),
    asking(A, "w1", clip(10, count=2)),
    asking("where is it"),
    Request(EXAMPLE, max_tokens=6),
]


@pytest.fixture(scope="module")
def in_place():
    return [(reply.text, reply.input_tokens) for reply in answers(f"hf:{folder('llava')}", PLACED)]


@pytest.mark.parametrize("kind", MISPLACING)
def test_pictures_stay_beside_their_labels_whatever_the_template(tmp_path, in_place, kind):
    replies = answers(f"hf:{with_template('llava', MISPLACING[kind], tmp_path)}", PLACED)
    assert [(reply.text, reply.input_tokens) for reply in replies] == in_place


def test_a_video_stays_in_its_place_under_a_template_that_sorts_by_type(tmp_path):
    marks = "{{ '<|vision_start|><|%s_pad|><|vision_end|>' % c.type }}"
    media = "{% for c in m.content | sort(attribute='type') if c.type != 'text' %}" + marks
    path = with_template("qwen2.5-vl", template(media + "{% endfor %}" + WORDS), tmp_path)
    requests = [asking("w1", clip(10), "w2", A, "w3"), asking(clip(10), A, "w3")]
    mended, expected = (answers(f"hf:{p},video=true", requests) for p in (path, folder(path.name)))
    assert [reply.text for reply in mended] == [reply.text for reply in expected]


def test_a_template_that_leaves_out_a_picture_for_good_stops_the_run(tmp_path):
    last_only = TEMPLATE.replace("PICTURE", "<image>").replace("in messages", "in messages[-1:]")
    (refused,) = answers(f"hf:{with_template('llava', last_only, tmp_path)}", PLACED[-1:])
    assert isinstance(refused, StopRunError) and "leaves out" in str(refused)


def test_a_checkpoint_whose_processor_is_only_a_tokenizer_stops_the_run(tmp_path):
    path = shutil.copytree(folder("llama"), tmp_path / "model")
    config = json.loads((path / "config.json").read_text())
    (path / "config.json").write_text(json.dumps(config | {"force_image_size": 448}))
    refused, blind = answers(f"hf:{path}", [asking(A, "w1"), asking("w1")])
    assert isinstance(refused, StopRunError) and "makes no pixels" in str(refused)
    assert blind.text == Plain(folder("llama"), sees=False).text(asking("w1"))


def test_a_processor_that_loses_the_pixels_stops_the_run(monkeypatch):
    def text_only(self, text, **_):
        return self.tokenizer(text, return_tensors="pt")

    monkeypatch.setattr("transformers.LlavaProcessor.__call__", text_only)
    (refused,) = answers(f"hf:{folder('llava')}", [asking(A, "w1")])
    assert isinstance(refused, StopRunError) and "makes no pixels" in str(refused)


def test_phi_4_multimodal_reads_a_picture_with_its_vision_adapter(tmp_path):
    import transformers as t

    path, request = shutil.copytree(folder("phi4"), tmp_path / "model"), asking(A, "w1")
    plain = Plain(path, loader=t.AutoModelForCausalLM)
    plain.processor.chat_template = (path / "chat_template.jinja").read_text()
    without = plain.text(request)
    plain.model = tiny_models.save_lora(
        plain.model, path / "vision-lora", target_modules=["o_proj"]
    )
    (reply,) = answers(f"hf:{path}", [request])
    assert reply.text == plain.text(request) != without
