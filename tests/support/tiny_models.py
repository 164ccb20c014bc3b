"""Real architectures with a few thousand random weights, saved as a publisher would save them."""

from itertools import pairwise

import numpy as np

from mfmeval.media.encode import to_image

SPECIAL = ["<pad>", "<s>", "</s>", "<unk>", "<image>", "<|image_pad|>", "<|video_pad|>"]
SPECIAL += ["<|vision_start|>", "<|vision_end|>"]
WORDS = "yes no Yes No A B C user assistant system what colour is the ball box where it red blue"
VOCABULARY = [*SPECIAL, *WORDS.split(), *(f"w{i}" for i in range(160))]
IDS = {token: i for i, token in enumerate(VOCABULARY)}

TEMPLATE = (
    "{% for m in messages %}{{ m.role }} {% if m.content is string %}{{ m.content }} {% else %}"
    "{% for c in m.content %}"
    "{{ {'text': c.text, 'image': 'PICTURE', 'video': 'VIDEO'}[c.type] }} {% endfor %}"
    "{% endif %}{% endfor %}{% if add_generation_prompt %}assistant{% endif %}"
)
# Large random weights, so that a reply depends on every word and picture before it.
LAYERS = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}
TOKENS = {"vocab_size": len(VOCABULARY), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
TEXT = {**LAYERS, **TOKENS, "num_key_value_heads": 1, "max_position_embeddings": 256}
VISION = {**LAYERS, "image_size": 32, "patch_size": 8}
SQUARE = {"height": 32, "width": 32}
_QWEN_PIXELS = {"patch_size": 8, "size": {"shortest_edge": 256, "longest_edge": 4096}}
_QWEN_TEMPLATE = TEMPLATE.replace("PICTURE", "<|vision_start|><|image_pad|><|vision_end|>")
_QWEN_TEMPLATE = _QWEN_TEMPLATE.replace("VIDEO", "<|vision_start|><|video_pad|><|vision_end|>")
_QWEN_ROPE = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
_QWEN_VISION = {"depth": 2, "num_heads": 2, "patch_size": 8, "hidden_size": 32}
_QWEN_VISION |= {"intermediate_size": 64, "out_hidden_size": 32, "initializer_range": 0.3}


def picture(seed, width=48, height=40, time=None):
    blocks = np.random.default_rng(seed).integers(0, 256, (height // 8, width // 8, 3), np.uint8)
    return to_image(blocks.repeat(8, 0).repeat(8, 1), lossless=True, time=time)


def save(name, folder):
    import torch

    torch.manual_seed(0)
    model, processor = BUILDERS[name]()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def save_reciter(folder, following, *, special=(), prompt_end="go"):
    """A text model whose next word depends on its last alone: `following[last][next]` is its odds.

    Its chat template ends with `prompt_end`. It stops after a word that nothing follows.
    """
    import torch
    import transformers as t
    from tokenizers import Tokenizer, models, pre_tokenizers

    named = [*following, *(word for odds in following.values() for word in odds)]
    ids = {word: n for n, word in enumerate(dict.fromkeys([*SPECIAL[:4], *named]))}
    words = Tokenizer(models.WordLevel(ids, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.add_special_tokens([*SPECIAL[:4], *special])
    template = "{{ messages[-1].content }} " + prompt_end
    t.TokenizersBackend(
        tokenizer_object=words, eos_token="</s>", unk_token="<unk>", chat_template=template
    ).save_pretrained(folder)
    model = t.LlamaForCausalLM(t.LlamaConfig(**TEXT | {"vocab_size": len(ids)}))
    width = TEXT["hidden_size"]
    odds = torch.full((len(ids), width), 1e-12)
    for last, n in ids.items():
        for word, share in following.get(last, {"</s>": 1}).items():
            odds[ids[word], n] = share
    for weights in model.parameters():
        weights.data.zero_()
    model.model.embed_tokens.weight.data = torch.eye(len(ids), width)
    model.model.norm.weight.data.fill_(width**-0.5)
    model.lm_head.weight.data = odds.log()
    model.save_pretrained(folder)
    return folder


def save_lora(model, folder, **settings):
    """A random adapter, saved as training leaves it. Returns the model with it applied."""
    import peft
    import torch

    torch.manual_seed(1)
    settings = {"r": 4, "target_modules": ["q_proj", "v_proj", "o_proj"], **settings}
    adapted = peft.get_peft_model(model, peft.LoraConfig(init_lora_weights=False, **settings))
    adapted.save_pretrained(folder)
    return adapted.eval()


def recital(text):
    """What `save_reciter` needs to say these words in turn."""
    return {last: {word: 1} for last, word in pairwise(text.split())}


def _tokenizer(renamed=None, **settings):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import TokenizersBackend

    renamed = {word: word for word in IDS} | (renamed or {})
    words = Tokenizer(models.WordLevel({renamed[word]: n for word, n in IDS.items()}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.add_special_tokens([word for word in renamed.values() if word.startswith("<")])
    named = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    return TokenizersBackend(tokenizer_object=words, **named, **settings)


def _llava():
    import transformers as t

    config = t.LlavaConfig(
        vision_config=t.CLIPVisionConfig(**VISION),
        text_config=t.LlamaConfig(**TEXT),
        image_token_id=IDS["<image>"],
    )
    processor = t.LlavaProcessor(
        t.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=SQUARE),
        _tokenizer(),
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE.replace("PICTURE", "<image>"),
    )
    return t.LlavaForConditionalGeneration(config), processor


def _qwen(generation):
    import transformers as t

    vision = dict(_QWEN_VISION)
    if generation == "Qwen3VL":
        vision |= {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
        text = {**TEXT, "head_dim": 16}
    elif generation == "Qwen3_5":
        vision |= {"num_position_embeddings": 16}
        text = {**TEXT, "head_dim": 64, "layer_types": ["linear_attention", "full_attention"]}
        text |= {f"linear_{side}_head_dim": 8 for side in ("key", "value")}
        text |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
    else:
        vision |= {"window_size": 32, "fullatt_block_indexes": [1]}
        text = TEXT
    config = getattr(t, f"{generation}Config")(
        text_config={**text, "rope_parameters": dict(_QWEN_ROPE)},
        vision_config=vision,
        image_token_id=IDS["<|image_pad|>"],
        video_token_id=IDS["<|video_pad|>"],
        vision_start_token_id=IDS["<|vision_start|>"],
        vision_end_token_id=IDS["<|vision_end|>"],
    )
    is_older = generation == "Qwen2_5_VL"
    processor = (t.Qwen2_5_VLProcessor if is_older else t.Qwen3VLProcessor)(
        t.Qwen2VLImageProcessor(**_QWEN_PIXELS),
        _tokenizer(),
        (t.Qwen2VLVideoProcessor if is_older else t.Qwen3VLVideoProcessor)(**_QWEN_PIXELS),
        chat_template=_QWEN_TEMPLATE,
    )
    if generation == "Qwen3_5":  # it is loaded with Qwen's own tokenizer, which has no whole words
        processor.tokenizer.add_tokens(VOCABULARY[len(SPECIAL) :])
    return getattr(t, f"{generation}ForConditionalGeneration")(config), processor


def _gemma3():
    import transformers as t

    text = {**TEXT, "head_dim": 16, "query_pre_attn_scalar": 16, "sliding_window": 24}
    text |= {"layer_types": ["sliding_attention", "full_attention"]}
    tokens = {"image": "<image>", "boi": "<|vision_start|>", "eoi": "<|vision_end|>"}
    config = t.Gemma3Config(
        text_config=text,
        vision_config=VISION,
        mm_tokens_per_image=4,
        initializer_range=0.3,
        tie_word_embeddings=False,
        **{f"{name}_token_index": IDS[token] for name, token in tokens.items()},
    )
    processor = t.Gemma3Processor(
        t.Gemma3ImageProcessor(size=SQUARE),
        _tokenizer(extra_special_tokens={f"{name}_token": word for name, word in tokens.items()}),
        chat_template=TEMPLATE.replace("PICTURE", "<|vision_start|>"),
        image_seq_length=4,
    )
    model = t.Gemma3ForConditionalGeneration(config)
    model.model.multi_modal_projector.mm_input_projection_weight.data.normal_()  # it starts at 0
    return model, processor


def _gemma4(**settings):
    import transformers as t

    text = {**TEXT, "head_dim": 16, "global_head_dim": 16, "sliding_window": 64}
    text |= {"vocab_size_per_layer_input": len(VOCABULARY), "hidden_size_per_layer_input": 4}
    text |= {"layer_types": ["sliding_attention", "full_attention"], "max_position_embeddings": 512}
    text |= settings
    vision = {**LAYERS, "num_key_value_heads": 2, "head_dim": 16, "position_embedding_size": 64}
    sizes = {"patch_size": 2}
    tokens = {"image": "<image>", "boi": "<|vision_start|>", "eoi": "<|vision_end|>"}
    config = t.Gemma4Config(
        text_config=text,
        vision_config=vision | sizes,
        video_token_id=IDS["<|video_pad|>"],
        audio_token_id=IDS["<|image_pad|>"],
        initializer_range=0.3,
        tie_word_embeddings=False,
        **{f"{name}_token_id": IDS[token] for name, token in tokens.items()},
    )
    # Its processor writes each frame's time, as 00:01.
    renamed = {"<|video_pad|>": "<|video|>", **{f"w{150 + n}": f"0{n}" for n in range(10)}}
    tokens |= {"audio": "<|image_pad|>", "boa": "<s>", "eoa": "</s>"}
    named = {f"{name}_token": token for name, token in tokens.items()}
    processor = t.Gemma4Processor(
        t.Gemma4AudioFeatureExtractor(),
        t.Gemma4ImageProcessor(max_soft_tokens=70, **sizes),
        _tokenizer(renamed, extra_special_tokens=named),
        t.Gemma4VideoProcessor(**sizes),
        chat_template=TEMPLATE.replace("PICTURE", "<image>").replace("VIDEO", "<|video|>"),
    )
    return t.Gemma4ForConditionalGeneration(config), processor


def _omni():
    """Without the parts that speak, whose weights a reader of its text never loads."""
    import transformers as t

    tokens = {"image": "<|image_pad|>", "video": "<|video_pad|>", "audio": "<image>"}
    patches = {"patch_size": 32}  # its processor enlarges every frame to 100,000 pixels
    thinker = {
        "text_config": {**TEXT, "rope_parameters": dict(_QWEN_ROPE)},
        "vision_config": {
            **_QWEN_VISION,
            **patches,
            "window_size": 128,
            "fullatt_block_indexes": [1],
        },
        "audio_config": {
            "encoder_layers": 1,
            "d_model": 20,
            "encoder_ffn_dim": 8,
            "output_dim": 32,
        },
        "vision_start_token_id": IDS["<|vision_start|>"],
        "initializer_range": 0.3,
        **{f"{name}_token_index": IDS[token] for name, token in tokens.items()},
    }
    config = t.Qwen2_5OmniConfig(thinker_config=thinker, enable_audio_output=False)
    tokens |= {"vision_bos": "<|vision_start|>", "vision_eos": "<|vision_end|>"}
    tokens |= {"audio_bos": "<s>", "audio_eos": "</s>"}
    processor = t.Qwen2_5OmniProcessor(
        t.Qwen2VLImageProcessor(**_QWEN_PIXELS | patches),
        t.Qwen2VLVideoProcessor(**_QWEN_PIXELS | patches),
        t.WhisperFeatureExtractor(),
        _tokenizer(extra_special_tokens={f"{name}_token": word for name, word in tokens.items()}),
        chat_template=_QWEN_TEMPLATE,
    )
    return t.Qwen2_5OmniForConditionalGeneration(config), processor


def _phi():
    import transformers as t

    vision = {**LAYERS, "image_size": 448, "crop_size": 448, "image_token_id": IDS["<image>"]}
    audio = {**LAYERS, "num_blocks": 1, "ext_pw_out_channel": 32, "nemo_conv_channels": 32}
    audio |= {"depthwise_separable_out_channel": 32, "audio_token_id": IDS["<|image_pad|>"]}
    text = TEXT | {"max_position_embeddings": 1024, "original_max_position_embeddings": 1024}
    config = t.Phi4MultimodalConfig(**text, vision_config=vision, audio_config=audio)
    named = {"image_token": "<image>", "audio_token": "<|image_pad|>"}
    processor = t.Phi4MultimodalProcessor(
        t.Phi4MultimodalImageProcessor(size={"height": 448, "width": 448}, dynamic_hd=1),
        t.Phi4MultimodalFeatureExtractor(),
        _tokenizer(extra_special_tokens=named),
    )
    processor.chat_template = TEMPLATE.replace("PICTURE", "<image>")
    return t.Phi4MultimodalForCausalLM(config), processor


def _blip(family, text):
    import transformers as t

    qformer = {**LAYERS, "vocab_size": len(VOCABULARY), "max_position_embeddings": 48}
    config = getattr(t, f"{family}Config")(
        vision_config=VISION,
        qformer_config=qformer,
        text_config=text,
        num_query_tokens=4,
        image_token_index=IDS["<image>"],
        initializer_range=0.3,
    )
    tokenizers = [_tokenizer() for _ in range(2 if family == "InstructBlip" else 1)]
    processor = getattr(t, f"{family}Processor")(
        t.BlipImageProcessor(size=SQUARE), *tokenizers, num_query_tokens=4
    )
    model = getattr(t, f"{family}ForConditionalGeneration")(config)
    model.query_tokens.data.normal_()
    return model, processor


def _text(family, **settings):
    import transformers as t

    config = getattr(t, f"{family}Config")(**TEXT | settings)
    return t.AutoModelForCausalLM.from_config(config), _tokenizer(chat_template=TEMPLATE)


_OPT = {**LAYERS, **TOKENS, "model_type": "opt", "ffn_dim": 64, "word_embed_proj_dim": 32}
_T5 = {**TOKENS, "model_type": "t5", "d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2}
_T5 |= {"num_heads": 2, "decoder_start_token_id": 0, "initializer_factor": 4.0}

BUILDERS = {
    "llava": _llava,
    "qwen2.5-vl": lambda: _qwen("Qwen2_5_VL"),
    "qwen3-vl": lambda: _qwen("Qwen3VL"),
    "qwen3.5": lambda: _qwen("Qwen3_5"),
    "gemma3": _gemma3,
    "gemma4": _gemma4,
    # Between them, the published sizes have layers that share keys and pictures read both ways.
    "gemma4-shared-keys": lambda: _gemma4(
        num_hidden_layers=4,
        num_kv_shared_layers=2,
        layer_types=["sliding_attention", "full_attention"] * 2,
        use_bidirectional_attention="vision",
        sliding_window=96,
    ),
    "qwen-omni": _omni,
    "phi4": _phi,
    "blip2-opt": lambda: _blip("Blip2", {**_OPT, "init_std": 0.3}),
    "blip2-t5": lambda: _blip("Blip2", _T5),
    "instructblip": lambda: _blip("InstructBlip", {**TEXT, "model_type": "llama"}),
    "llama": lambda: _text("Llama"),
    "wide-llama": lambda: _text("Llama", hidden_size=64, num_attention_heads=1),  # for vLLM
    "sliding-window": lambda: _text("Mistral", sliding_window=4),
}
