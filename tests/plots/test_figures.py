import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mfmeval import Estimate, InputError
from mfmeval.plots.charts import confusion, curves, forest, histogram, scatter
from mfmeval.plots.drawing import SERIES, WIDTH, Area, Dot, Line, Scale, Text
from mfmeval.plots.radar import radar
from mfmeval.plots.render import save, to_svg


def shapes(drawing, kind, color=SERIES[0]):
    return [x for x in drawing.shapes if isinstance(x, kind) and color in (None, x.color)]


def ticks(drawing):
    return {text.text: text.at for text in shapes(drawing, Text, None)}


def test_a_missing_axis_is_a_gap_and_a_zero_is_a_point():
    def drawn(third):
        return radar("t", list("abcd"), {"m": [Estimate(0.5), Estimate(1), third, Estimate(0.2)]})

    zero, missing = drawn(Estimate(0.0)), drawn(None)
    assert [len(shapes(zero, kind)) for kind in (Dot, Line, Area)] == [4 + 1, 4, 1]
    assert [len(shapes(missing, kind)) for kind in (Dot, Line, Area)] == [3 + 1, 2, 0]
    assert "(not measured)" in ticks(missing) and "(not measured)" not in ticks(zero)
    assert drawn(Estimate(None)).shapes == missing.shapes


def test_a_forest_puts_values_and_ends_over_their_ticks():
    drawing = forest("t", [("row", [Estimate(0.4, 0.2, 0.8)])], spans=(0, 1))
    at = ticks(drawing)
    assert shapes(drawing, Dot)[0].at[0] == pytest.approx(at["0.4"][0])
    ends = [x for x, _ in shapes(drawing, Line)[0].points]
    assert ends == pytest.approx([at["0.2"][0], at["0.8"][0]])
    assert "0.400 [0.200, 0.800]" in at


def test_a_histogram_shows_shares_of_each_series():
    drawing = histogram("t", "x", {"a": np.array([0.0, 1, 1, 1]), "b": np.array([0.5])})
    heights = [bar.points[2][1] - bar.points[0][1] for bar in shapes(drawing, Area)]
    whole = shapes(drawing, Area, SERIES[1])[0].points
    assert np.array(heights) / (whole[2][1] - whole[0][1]) == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("twentieths", range(20))
def test_a_score_on_an_edge_is_in_the_bin_that_begins_there(twentieths):
    scores = np.array([twentieths / 20, 1 - (20 - twentieths) / 20, np.float32(twentieths / 20)])
    drawing = histogram("t", "x", {"a": scores})
    [bar] = shapes(drawing, Area)
    axis = {x.text: x.at[0] for x in shapes(drawing, Text, None) if x.anchor == "middle"}
    assert bar.points[0][0] == pytest.approx(
        np.interp(twentieths, (0, 20), (axis["0"], axis["1"])) + 1
    )


def test_a_radar_breaks_its_labels_only_between_words():
    axes = ["object_rel_direction_medium", "electromagnetism", "spontaneous-spinning"]
    axes += ["Thermodynamically unsound", "VisualCorrespondenceTask", "counterintuitiveness"]
    for turn in range(len(axes)):
        drawing = radar("t", axes[turn:] + axes[:turn], {})
        lines = "\n".join(x.text for x in shapes(drawing, Text, None))
        assert all(word in lines for word in re.findall("[A-Z]?[a-z]+", " ".join(axes)))


def test_a_chart_says_what_it_has_no_room_for():
    def text(drawing):
        return " ".join(x.text for x in shapes(drawing, Text, None))

    names, one = [f"v{n}" for n in range(40)], Estimate(0.5)
    assert "first 30 of 40 rows" in text(forest("t", [(name, [one]) for name in names]))
    for drawing in (
        forest("t", [("row", [one] * 40)], series=names),
        radar("t", list("abc"), {name: [one] * 3 for name in names}),
        curves("t", ("x", "y"), {name: [(0, 0)] for name in names}),
    ):
        assert "first 6 of 40 variants" in text(drawing) and "v6" not in text(drawing)
    assert "first" not in text(curves("t", ("x", "y"), {name: [(0, 0)] for name in names[:6]}))


def test_long_labels_of_a_forests_axis_do_not_overlap():
    drawing = forest("t", [("row", [Estimate(-0.01, -0.024, 0.004)])], rule=0)
    labels = [x for x in shapes(drawing, Text, None) if x.anchor == "middle"]
    assert [x.text for x in labels] == ["-0.02", "-0.01", "0"]


def test_a_confusion_matrix_has_its_rows_across():
    at = ticks(confusion("t", ("judge", "human"), ["a", "b"], [[11, 12], [21, 22]]))
    assert at["11"][1] == at["12"][1] < at["21"][1] and at["11"][0] == at["21"][0] < at["12"][0]


def test_many_points_make_a_small_figure():
    xs, ys = np.random.default_rng(0).random((2, 30_000))
    assert len(to_svg(scatter("t", ("x", "y"), xs, ys))) < 500_000
    line = list(zip(np.sort(xs).tolist(), np.sort(ys).tolist(), strict=True))
    assert len(to_svg(curves("t", ("x", "y"), {"a": line}))) < 20_000


@given(st.lists(st.floats(-1e12, 1e12) | st.sampled_from([None, math.nan, math.inf]), max_size=4))
def test_a_scale_covers_any_values_with_a_few_ticks(values):
    scale = Scale.over(values, 0, 100)
    slack = scale.step * 1e-6
    assert 2 <= len(scale.ticks()) <= 9
    known = [x for x in values if x is not None and math.isfinite(x)]
    assert all(scale.low - slack <= x <= scale.high + slack for x in known)


@given(st.text(st.characters() | st.sampled_from("<>&\"'\ud800\x00")))
def test_any_name_stays_text_in_well_formed_svg(name):
    drawing = radar(name, [name, "b", "c"], {name: [Estimate(0.5)] * 3})
    tags = {x.tag.partition("}")[2] for x in ElementTree.fromstring(to_svg(drawing)).iter()}
    assert tags <= {"svg", "title", "rect", "text", "polyline", "polygon", "circle"}


def test_a_png_has_the_marker_where_the_drawing_has_it(tmp_path):
    drawing = forest(r"$\no{formula$ 猫", [("row", [Estimate(0.3)])], spans=(0, 1))
    picture = Image.open(save(drawing, tmp_path / "a.png")).convert("RGB")
    x, y = (round(at * picture.width / WIDTH) for at in shapes(drawing, Dot)[0].at)
    assert f"#{bytes(picture.getpixel((x, y))).hex()}" == SERIES[0]
    with pytest.raises(InputError, match=r"\.svg or \.png"):
        save(drawing, tmp_path / "a.gif")
