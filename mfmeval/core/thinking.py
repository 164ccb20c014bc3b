"""Tells a reply's thinking from what it says, whatever marks it. A change here can change scores.

The markers are those of vLLM's and SGLang's reasoning parsers, and of the models' chat templates.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

# <think>, and its kin: <thought> (EXAONE), <seed:think>, <mm:think>, <ifm|think_fast>, <think:x>.
_TAG = r"(?i:(?:\w{1,12}[:|])?(?:think(?:ing|_fast|_faster)?|thought|reasoning)(?::\w{1,30})?)"
_PAIRS = (
    (rf"<{_TAG}>", rf"</{_TAG}>"),
    ("\u25c1think\u25b7", "\u25c1/think\u25b7"),  # Kimi-VL
    (r"<\|open\|> ?think ?<\|sep\|>", r"<\|(?:close\|> ?think|open\|> ?response) ?<\|sep\|>"),
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    (r"<\|channel>(?:thought)?", r"<channel\|>"),  # Gemma
    (r"<unused94>(?:thought)?", r"<unused95>"),  # MedGemma
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|plamo:begin_think:plamo\|>", r"<\|plamo:end_think:plamo\|>"),
    (r"<\|content_thinking\|>", r"<\|content_text\|>"),  # Inkling
    (r"\[unused16\]", r"\[unused17\]"),  # Pangu
    (r"<ctrl1>", r"<ctrl2>"),  # Ergo
    (r"\AThinking\.\.\.\n(?=(?s:.*)\.\.\.done thinking\.)", r"\.\.\.done thinking\."),  # Ollama
    (  # gpt-oss
        r"(?:<\|start\|>assistant)?<\|channel\|> ?(?:analysis|commentary)(?: ?<\|message\|>)?",
        r"<\|channel\|> ?final(?: ?<\|constrain\|> ?\w{1,12})? ?<\|message\|>",
    ),
    # Without its special tokens, the name of a channel runs into the text.
    (
        r"\A(?:assistant)?(?:analysis|commentary)(?=[\"*]{0,2}[^\W_])",
        r"assistantfinal|\Afinal(?=[A-Z\d])",
    ),
    (  # Muse
        r"(?:\A|assistant )to=self(?:<\|message\|>)?",
        r"(?:\A|assistant )to=user(?:<\|message\|>)?|to=user<\|message\|>",
    ),
)
_OPENS = "|".join(opens for opens, _ in _PAIRS)
_CLOSES = "|".join([*(closes for _, closes in _PAIRS), r"\[BEGIN FINAL RESPONSE\]"])  # Apriel
_MARKER = re.compile(rf"(?P<opens>{_OPENS})|{_CLOSES}")
# Any model may open with these words, so alone they prove nothing. They are Granite's, Apriel's,
# and all that is left of Gemma's marker without its special tokens.
_HEADING = r"Here(?:'s| is) my thought process:|Here are my reasoning steps:|thought\n"
_HEADED = re.compile(_HEADING)
_HEADING_OF_ANSWER = re.compile(r"Here(?:'s| is) my response:")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;:]{0,40}[mK]")
"""As a reply has them that was captured from a terminal."""
_LEFT_OPEN = re.compile(rf"(?:{_OPENS}|{_HEADING})\s*+\Z")
# Where the chat template opens the thinking, only its manner shows that it is thinking.
_DELIBERATES = re.compile(
    r"\A(?i:(?:here's a )?thinking process\b|thinking\.\.\.)"
    r"|\A(?:(?:Okay|Ok|Alright|Got it)[,.] (?:so|let|I|the user)\b|So,? let's\b|The user\b"
    r"|We need to\b|\u55ef)"
    r"|(?:^|[.!?,] )(?i:(?:but |oh,? |no,? )?wait[,.!\u2026]|hmm++\b|hold on\b"
    r"|(?:but )?let me (?:double[- ]check|re-?(?:check|consider|think|examine)|think again))",
    re.MULTILINE,
)
_BEFORE_ANSWER = re.compile(
    r"(?:\s|<response>|<\|(?:START_RESPONSE|START_TEXT|begin_of_solution)\|>)++"
)
_AFTER_ANSWER = re.compile(
    r"(?:\s*+(?:</response>|\[END FINAL RESPONSE\]|<turn\|>|\[unused10\]"
    r"|<\|close\|> ?\w{1,12} ?<\|sep\|>|<\|(?:return|eot|(?i:end\w{0,30}))\|>"
    r"|<\|content_model_end_sampling\|>))++\s*+\Z"
)
_QUOTE_OPENS = re.compile(r"[\s(]?[`\"']")
_NAMED = re.compile(r" (?:tag|token)s?\b")
_AFTER_A_VERB = re.compile(r"\b(?:with|use|write|output|emit) \Z")
_AFTER_A_WORD = re.compile(r"\w ")
_AFTER_OPENING_MENTION = re.compile(r"[ .,;:)<]")
_AFTER_CLOSING_MENTION = re.compile(r"[.,;:)](?:\s|\Z)")
_BETWEEN_MENTIONS = re.compile(r"[ .\u2026]{0,5}| (?:and|or) ")
_REACH = 200
"""How many characters at the end of a text can hold a marker."""


class Said(NamedTuple):
    """What a reply says outside its thinking."""

    text: str
    start: int
    """Where that is in the reply."""
    unfinished: bool = False
    """Whether the reply ends while it is thinking."""


def find_said(reply: str, *, cut_off: bool = False) -> Said:
    """The text after the last thinking. `cut_off` is true for a reply that hit the token limit.

    Thinking need not be opened in the reply, since a chat template may do that.
    """
    text = reply.lstrip()
    start, end, marked, unfinished = _span(text, cut_off)
    if marked:
        if wrapper := _BEFORE_ANSWER.match(text, start, end):
            start = wrapper.end()
        if wrapper := _AFTER_ANSWER.search(text, max(start, end - _REACH), end):
            end = wrapper.start()
    said = _COLOUR_CODE.sub("", text[start:end]) if "\x1b" in text else text[start:end]
    return Said(said.strip(), len(reply) - len(text) + start, unfinished)


def has_marker(reply: str) -> bool:
    return any(_markers(reply.lstrip()))


def left_open(prompt: str) -> str:
    """The marker with which a rendered prompt opens the reply's thinking; else an empty text."""
    found = _LEFT_OPEN.search(prompt, max(0, len(prompt) - _REACH))
    return found[0] if found else ""


def _span(text: str, cut_off: bool) -> tuple[int, int, bool, bool]:
    """Where the said text starts and ends, whether thinking was found, and if it is unfinished."""
    start, opened, earlier = 0, None, None
    for marker in _markers(text):
        if marker["opens"]:
            opened = marker.start() if opened is None else opened
            continue
        if opened is not None and text[start:opened].strip():
            earlier = start, opened
        start, opened = marker.end(), None
    if opened is not None:
        return start, opened, True, True
    if earlier and not cut_off and not text[start:].strip():  # an answer, and then its reasons
        return *earlier, True, False
    if start:
        return start, len(text), True, False
    if (heading := _HEADED.match(text)) and (answer := _HEADING_OF_ANSWER.search(text)):
        return answer.end(), len(text), True, False
    if cut_off and (heading or _DELIBERATES.search(text)):
        return 0, 0, True, True
    return len("thought\n") if text.startswith("thought\n") else 0, len(text), False, False


def _markers(text: str) -> Iterator[re.Match[str]]:
    """Those that act as markers, as opposed to those that a sentence speaks of."""
    mention_end = None
    for marker in _MARKER.finditer(text):
        start, end = marker.span()
        # In "use <think>...</think> here", the second is spoken of along with the first.
        paired = mention_end is not None and _BETWEEN_MENTIONS.fullmatch(text, mention_end, start)
        if (paired and not marker["opens"]) or _is_mention(marker):
            mention_end = end if marker["opens"] else None
        else:
            yield marker


def _is_mention(marker: re.Match[str]) -> bool:
    start, end = marker.span()
    before, after = marker.string[max(0, start - 2) : start], marker.string[end : end + 12]
    if _QUOTE_OPENS.fullmatch(before) and after[:1] in (before[-1], "<", "."):
        return True
    is_object = _AFTER_A_VERB.search(marker.string, max(0, start - 8), start) and after[:1] == " "
    if is_object or _NAMED.match(after):
        return True
    goes_on = _AFTER_OPENING_MENTION if marker["opens"] else _AFTER_CLOSING_MENTION
    return bool(_AFTER_A_WORD.fullmatch(before) and goes_on.match(after))
