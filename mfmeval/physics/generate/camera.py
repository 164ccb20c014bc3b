"""Renders recorded takes with OpenGL."""

import os
import sys
from functools import cache
from importlib import import_module
from typing import Any

import mujoco
import numpy as np

from mfmeval.physics.generate.scene import Scene
from mfmeval.physics.generate.world import Array, Take

WIDTH, HEIGHT = 320, 240


@cache
def open_gl() -> Any:
    """The one context of this process. Making one costs as much as a whole clip."""
    # MuJoCo's own default needs a display, which a Linux server lacks.
    headless = sys.platform == "linux" and not os.environ.get("MUJOCO_GL")
    context = (import_module("mujoco.egl") if headless else mujoco).GLContext(WIDTH, HEIGHT)
    context.make_current()
    return context


class Camera:
    """Shows any take of one scene."""

    def __init__(self, scene: Scene) -> None:
        open_gl()
        self._model = model = mujoco.MjModel.from_xml_string(scene.xml())
        model.vis.global_.offwidth, model.vis.global_.offheight = WIDTH, HEIGHT
        self._data = mujoco.MjData(model)
        mujoco.mj_forward(model, self._data)
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._shapes = mujoco.MjvScene(model, 2 * model.ngeom)
        self._view = view = mujoco.MjvCamera()
        view.lookat, view.distance = (0, 0, 1.1), scene.distance
        view.azimuth, view.elevation = scene.azimuth, scene.elevation
        self._mirrored = scene.mirrored

    def close(self) -> None:
        self._context.free()

    def shoot(self, take: Take, frame: int) -> Array:
        return self._render(take, frame, as_ids=False)

    def geoms(self, take: Take, frame: int) -> Array:
        """For each pixel, the geom that it shows, or -1."""
        colours = self._render(take, frame, as_ids=True).astype(int)
        shapes = self._shapes.geoms[: self._shapes.ngeom]
        owners = np.full(len(shapes) + 2, -1)
        for shape in shapes:
            owners[shape.segid + 1] = shape.objid if shape.rgba[3] and shape.segid >= 0 else -1
        return np.asarray(owners[np.minimum(colours @ (1, 2**8, 2**16), len(owners) - 1)])

    def _render(self, take: Take, frame: int, *, as_ids: bool) -> Array:
        model, data, shapes = self._model, self._data, self._shapes
        data.geom_xpos, data.geom_xmat = take.geom_position[frame], take.geom_rotation[frame]
        model.geom_size, model.geom_rgba = take.geom_size[frame], take.geom_colour[frame]
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, data, mujoco.MjvOption(), None, self._view, everything, shapes
        )
        flags = mujoco.mjtRndFlag
        shapes.flags[flags.mjRND_SEGMENT] = shapes.flags[flags.mjRND_IDCOLOR] = as_ids
        if not as_ids:
            self._place_shadows(take.shadow_shift[frame])
        window = mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
        pixels = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        mujoco.mjr_render(window, shapes, self._context)
        mujoco.mjr_readPixels(pixels, None, window, self._context)
        return np.ascontiguousarray(pixels[::-1, :: -1 if self._mirrored else 1])

    def _place_shadows(self, shifts: Array) -> None:
        """The floor, water and fire cast none. A shifted shadow comes from an invisible copy."""
        shapes = self._shapes
        for shape in shapes.geoms[: shapes.ngeom]:
            shift = shifts[shape.objid]
            if shift.any() or shape.rgba[3] < 1 or shape.type == mujoco.mjtGeom.mjGEOM_PLANE:
                shape.category = mujoco.mjtCatBit.mjCAT_DECOR
            if shift.any():
                copy = shapes.geoms[shapes.ngeom]
                size, invisible = shape.size.astype(float), np.zeros(4, np.float32)
                place, rotation = shape.pos + shift, shape.mat.ravel().astype(float)
                mujoco.mjv_initGeom(copy, shape.type, size, place, rotation, invisible)
                copy.size, copy.transparent = shape.size, 1
                copy.category = mujoco.mjtCatBit.mjCAT_DYNAMIC
                shapes.ngeom += 1
