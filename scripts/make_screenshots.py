"""Runs a small study with two real models, and takes the manual's screenshots of it.

python -m scripts.make_screenshots FOLDER

It needs scikit-image, whose wheel holds the photographs, and Chromium. The folder keeps the study,
so that the next call buys no reply again. The questions and their answers are model-labelled.
"""

import io
import json
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import mfmeval
from scripts.benchmark_viewer import serving

DOCS = Path(__file__).parent.parent / "docs"
OPTIONS = 'do_image_splitting=false,size={"longest_edge":512},max_tokens=16'
MODELS = ("SmolVLM-256M-Instruct", "SmolVLM2-500M-Video-Instruct")
QUESTIONS = [  # the right option is the first
    (
        "coffee.png",
        "support",
        "What does the spoon rest on?",
        "the saucer",
        "the table",
        "a napkin",
    ),
    ("rocket.jpg", "motion", "What is the vehicle doing?", "standing", "falling", "floating"),
    ("chelsea.png", "material", "How would this feel to touch?", "soft", "hard", "wet"),
    ("coins.png", "material", "What are these made of?", "metal", "wood", "paper"),
    ("clock_motion.png", "motion", "Why is this unclear?", "motion", "darkness", "rain"),
    ("hubble_deep_field.jpg", "space", "How far away is this?", "light years", "metres", "miles"),
    ("brick.png", "material", "What is this surface made of?", "brick", "cloth", "glass"),
    ("gravel.png", "material", "What is this ground made of?", "stones", "planks", "ice"),
    ("grass.png", "material", "What covers this ground?", "grass", "tiles", "water"),
    ("coffee.png", "support", "What would spill if this tipped?", "coffee", "sand", "milk"),
    ("rocket.jpg", "space", "What stands around the vehicle?", "towers", "trees", "houses"),
    ("coins.png", "space", "How are the objects laid out?", "in rows", "in a stack", "in a ring"),
]


def write_study(folder):
    photographs, rows = Path(find_spec("skimage").origin).parent / "data", []
    for number, (file, aspect, question, right, *choices) in enumerate(QUESTIONS):
        shutil.copy(photographs / file, folder)
        choices.insert(number % 3, right)
        rows.append(
            {"id": f"{Path(file).stem}/{aspect}-{number + 1}", "question": question}
            | {"media": [file], "choices": choices, "answer": "ABC"[number % 3]}
            | {"tags": {"aspect": aspect}}
        )
    (folder / "photographs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    study = {
        "suites": ["demo", "photographs.jsonl"],
        "models": [f"hf:HuggingFaceTB/{name},{OPTIONS}" for name in MODELS],
        "prompts": ["direct", "blind"],
        "frames": 4,
    }
    (folder / "small-models.yaml").write_text(json.dumps(study))
    return folder / "small-models.yaml"


def main():
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    study = mfmeval.study(write_study(folder))
    pages = {
        "study": ("study?name=small-models", ".answers", 640),
        "gallery": ("runs/small-models/photographs/cases", ".case", 1010),
    }
    with serving("view", study.path.parent) as (address, _), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, (path, ready, height) in pages.items():
            page.set_viewport_size({"width": 1280, "height": height})
            page.goto(address + path, wait_until="networkidle")
            page.locator(ready).first.wait_for()
            Image.open(io.BytesIO(page.screenshot())).save(DOCS / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
