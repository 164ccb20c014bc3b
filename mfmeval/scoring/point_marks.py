"""Draws a `points` case's target and a reply's points on its picture."""

from collections.abc import Iterable

import PIL.Image
from PIL import ImageChops, ImageDraw, ImageFilter

from mfmeval.scoring.targets import Target

_TARGET, _HIT, _MISS, _UNKNOWN = "#00e08a", "#0072b2", "#000000", "#6b7280"
_SMALLEST_SIDE = 480
_TINT = 70


def marked(
    picture: PIL.Image.Image,
    target: Target | None,
    points: Iterable[tuple[float, float, bool | None]],
) -> PIL.Image.Image:
    """Each point is its shares of the width and the height, and whether it is a hit, if known."""
    scale = max(1, _SMALLEST_SIDE / max(picture.size))
    picture = picture.resize((round(picture.width * scale), round(picture.height * scale)))
    stroke = round(max(picture.size) / 240)
    if target is not None:
        area = target.area(picture.size)
        edge = ImageChops.difference(area.filter(ImageFilter.MaxFilter(2 * stroke + 1)), area)
        picture.paste(_TARGET, mask=ImageChops.lighter(area.point(lambda x: x and _TINT), edge))
    draw = ImageDraw.Draw(picture)
    for across, down, is_hit in points:
        if not (0 <= across <= 1 and 0 <= down <= 1):
            continue
        x, y, reach = across * picture.width, down * picture.height, 4.5 * stroke
        if is_hit is False:
            for color, width, arm in (("white", 4 * stroke, reach + 1), (_MISS, 2 * stroke, reach)):
                draw.line((x - arm, y - arm, x + arm, y + arm), color, width)
                draw.line((x - arm, y + arm, x + arm, y - arm), color, width)
        else:
            corners = (x - reach, y - reach, x + reach, y + reach)
            draw.ellipse(corners, _HIT if is_hit else _UNKNOWN, "white", stroke)
    return picture
