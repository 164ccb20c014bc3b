"""Tiny made-up releases of the eleven passive benchmarks, each in its authors' layout."""

import json
import shutil
from string import ascii_uppercase

import numpy as np
from PIL import Image

from tests.support.clips import write_clip

LETTERS = [head + tail for head in ["", *ascii_uppercase] for tail in ascii_uppercase]
BONGARD_PROBLEMS = (
    "02 04 08 09 11b 12 13 16 18 18b 19 20 21 22 23 24 26 27 28 30 31 32 33 34".split()  # noqa: SIM905
)


def text(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def picture(path, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (32, 32), (shade, 90, 90)).save(path)


def clips(*paths, count=3):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_clip(paths[0], count, "mpeg1video" if paths[0].suffix == ".mpg" else "mpeg4")
    for path in paths[1:]:
        shutil.copy(paths[0], path)


def bongard(root):
    rows = [f""" ,'{n}': ["all {n} are up", "all {n} are down"]""" for n in BONGARD_PROBLEMS]
    text(root / "scripts/create_problem2.py", "\n".join(["raise SystemExit", *rows]))
    for shade, number in enumerate(BONGARD_PROBLEMS):
        picture(root / f"pngs/all-no-sol/pbp{number}.png", shade)
        picture(root / f"pngs/all-with-sol/pbp{number}.png", 255)


def craft(root):
    asked = [
        ("descriptive", "What color is the object that lands first?", "red"),
        ("descriptive", "How many objects reach the floor?", "7"),
        ("counterfactual", "If the cube is removed, will the circle fall?", "True"),
        ("counterfactual", "If the circle is removed, will the cube fall?", "False"),
        ("prevent", "There is a cube, does it stop the circle?", "True"),
    ]
    records = [
        {
            "question": question,
            "answer": answer,
            "template_filename": f"{kind}.json",
            "video_file_path": f"./out/videos/sid_1/{video:06}.mpg",
            "video_index": video,
            "question_index": index,
            "split": "train",
        }
        for video in range(2)
        for index, (kind, question, answer) in enumerate(asked)
    ]
    text(root / "dataset_minimal.json", records)
    keys = [{key: r[key] for key in ("video_index", "question_index")} for r in records]
    text(root / "split_info_random.json", {"train": keys[:5], "test": keys[5:]})
    clips(*(root / f"videos/sid_1/{video:06}.mpg" for video in range(2)))


def shapestacks(root):
    names = [f"env_ccs-easy-h=3-vcom={c}-vpsf={p}-v=1" for c, p in ((0, 0), (2, 0), (0, 1))]
    text(root / "splits/default/test.txt", "\n".join(names))
    for shade, name in enumerate(names):
        for file in ("rgb-c=a-cam_1", "rgb-c=a-cam_10", "rgb-c=a-cam_2", "depth-c=a-cam_1"):
            picture(root / f"recordings/{name}/{file}-mono-0.png", shade)


def space(root):
    for task in ("contact", "containment", "stability"):
        objects = [["Cube.001", "Blue", [1]], ["InvertedCone", "Red", [0]]]
        text(root / task / "test.json", {"1": objects, "2": objects[:1]})
        clips(*(root / task / f"video/{number}.avi" for number in (1, 2)))


def cophy(root, scene="blocktower", subset="3_normal", slots=4):
    """Two objects in slots 0 and 2. In example N, the first moves N/10 a step along x and z."""
    text(root / f"splits/{scene}CF_test_{subset}.txt", "1\n2\n")
    folder = root / "CoPhy_224" / f"{scene}CF" / ("" if scene == "collision" else subset[0])
    runs = [folder / str(number) / run for number in (1, 2) for run in ("ab", "cd")]
    clips(*(run / "rgb.mp4" for run in runs), count=5)
    for run in runs:
        states = np.zeros((5, slots, 13))
        states[:, 0, :3], states[:, 2, :3] = (1, 2, 3), (0, 0, 1)
        speed = int(run.parent.name) / 10 if run.name == "cd" else -1
        states[:, 0, [0, 2]] += speed * np.arange(5)[:, None]
        np.save(run / "states.npy", states)


def intphys(root, split="dev"):
    for block, possible in (("O1", "12"), ("O2", "24")):
        for video in "1234":
            folder = root / split / block / "01" / video
            for frame in (1, 2):
                picture(folder / f"scene/scene_{frame:03}.png", int(block[1] + video) * frame)
            if split == "dev":
                text(folder / "status.json", {"header": {"is_possible": video in possible}})


def cater(root):
    names = [f"CATER_new_{number:06}.avi" for number in range(3)]
    for variant, task, labels in (
        ("all_actions", "localize", ["0", "14", "35"]),
        ("max2action", "actions_present", ["0,2", "2,13", ""]),
        ("max2action", "actions_order_uniq", ["0,34,300", "39,222", "8"]),
    ):
        listed = "".join(f"{name} {label}\n" for name, label in zip(names, labels, strict=True))
        text(root / variant / f"lists/{task}/val.txt", listed)
        clips(*(root / variant / "videos" / name for name in names))


def _options(*labels):
    return [
        {"choice_id": index, "choice": f"The {color} cube is hit", "answer": label}
        for index, (color, label) in enumerate(zip(("red", "blue", "cyan"), labels, strict=False))
    ]


def _scenes(video, questions, labelled):
    def hidden(record):
        kept = {key: value for key, value in record.items() if labelled or key != "answer"}
        return kept | ({"choices": list(map(hidden, kept["choices"]))} if "choices" in kept else {})

    numbered = [hidden({"question_id": index, **q}) for index, q in enumerate(questions)]
    return [
        {"scene_index": index, "video_filename": video.format(index), "questions": numbered}
        for index in (10000, 10001)
    ]


def clevrer(root, split="validation"):
    words = {
        "How many cubes are moving?": "2",
        "What is the material of the last object to enter?": "metal",
        "What shape is the first object to leave?": "cube",
        "Are there any spheres?": "no",
    }
    questions = [
        *({"question": q, "question_type": "descriptive", "answer": a} for q, a in words.items()),
        *(
            {"question": "Which holds?", "question_type": kind, "choices": _options(*labels)}
            for kind, labels in (
                ("explanatory", ("correct", "wrong", "correct")),
                ("predictive", ("wrong", "correct")),
                ("counterfactual", ("wrong", "wrong", "wrong")),
            )
        ),
    ]
    text(root / f"questions/{split}.json", _scenes("video_{}.mp4", questions, split != "test"))
    clips(*(root / f"videos/video_10000-11000/video_{n}.mp4" for n in (10000, 10001)))


def comphy(root, split="val"):
    questions = [
        {"question": "What are the colors of the two charged objects?", "answer": "green and red"},
        {"question": "What is the direction of the cube at the end?", "answer": "left"},
        {"question": "What color is the charged cube?", "answer": "red"},
        *(
            {"question": "What then?", "question_type": kind, "choices": _options(*labels)}
            for kind, labels in (
                ("predictive_multiple_choice", ("wrong", "correct")),
                ("counterfactual_multiple_choice", ()),
            )
        ),
    ]
    text(root / f"{split}.json", _scenes("sim_{}.mp4", questions, split != "test"))
    ends = ("", "_0", "_1", "_2", "_3")
    clips(*(root / f"videos/sim_{n}{end}.mp4" for n in (10000, 10001) for end in ends))


def cripp_vqa(root):
    def about(number, **record):
        return {"question_id": 0, "example_file": f"x/example_{number}.json", **record}

    words = [
        about(3, question="How many collisions are there ?", answer=1),
        about(4501, question="What is the material of the cube ?", answer="Cardboard"),
        about(4502, question="Do teal objects exist in the video ?", answer="No"),
    ]
    text(root / "descriptive_gt.json", {"data": words})
    what_if = [
        about(number, question="What will happen ?", choices=_options(*labels))
        for number, labels in ((4501, (True, False)), (4502, ("false", "True")))
    ]
    text(root / "counterfactual_gt.json", dict.fromkeys(("remove", "replace", "add"), what_if))
    clips(*(root / f"videos/example_{number}.mkv" for number in (4501, 4502)))


def physion(root):
    families = {"Drop": "pilot_it2_drop_a", "Drape": "test10", "Roll": "rollingSliding_ledge"}
    names = [(folder, family, n) for folder, family in families.items() for n in range(2)]
    rows = [f"{family}_{n:04}_img,{bool(n)}\n" for _, family, n in names]
    text(root / "Physion/labels.csv", ",ground truth outcome\n" + "".join(rows))
    marked = [f"{s}/mp4s-redyellow/{family}-redyellow_{n:04}_img.mp4" for s, family, n in names]
    plain = [f"{s}/mp4s/{family}_{n:04}_img.mp4" for s, family, n in names]
    clips(*(root / "Physion" / name for name in marked + plain), count=60)


BUILDERS = {
    build.__name__.replace("_", "-"): build
    for build in (
        *(bongard, craft, shapestacks, space, cophy, intphys),
        *(cater, clevrer, comphy, cripp_vqa, physion),
    )
}
