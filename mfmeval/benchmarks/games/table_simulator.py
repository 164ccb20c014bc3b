"""The authors' Language-Table simulator, from their repository, as a Gymnasium environment."""

import sys
import warnings
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any, ClassVar
from unittest.mock import MagicMock, patch

import gymnasium
import numpy as np
import pybullet

from mfmeval.core.errors import CaseError

_REWARDS = {
    "blocktoblock": ("block2block", "BlockToBlockReward"),
    "blocktoabsolutelocation": ("block2absolutelocation", "BlockToAbsoluteLocationReward"),
    "blocktoblockrelativelocation": (
        "block2block_relative_location",
        "BlockToBlockRelativeLocationReward",
    ),
    "blocktorelativelocation": ("block2relativelocation", "BlockToRelativeLocationReward"),
    "separate": ("separate_blocks", "SeparateBlocksReward"),
}
_UNUSED = ("cv2", "imageio", "six", "tensorflow", "tf_agents", "tf_agents.trajectories")
"""The authors import these to save files, to write on pictures and to train."""
_SHOWN = ("rgb", "instruction", "effector_translation")
_MAX_STARTS = 100


@cache
def _authors(checkout: str) -> SimpleNamespace:
    """Their modules. Gymnasium has all that they use of the older gym."""
    policies = SimpleNamespace(py_policy=SimpleNamespace(PyPolicy=_Policy))
    stand_ins: dict[str, Any] = {name: MagicMock() for name in _UNUSED}
    stand_ins |= {"gym": gymnasium, "tf_agents.policies": policies}
    displaced = {name: sys.modules.get(name) for name in stand_ins}
    sys.modules.update(stand_ins)
    sys.path.insert(0, checkout)

    def own(name: str) -> Any:
        return import_module(f"language_table.environments.{name}")

    try:
        return SimpleNamespace(
            table=own("language_table").LanguageTable,
            blocks=own("blocks").LanguageTableBlockVariants.BLOCK_8,
            planner=own("oracles.push_oracle_rrt_slowdown").ObstacleOrientedPushOracleBoard2dRRT,
            rewards={k: getattr(own(f"rewards.{file}"), x) for k, (file, x) in _REWARDS.items()},
        )
    finally:
        sys.path.remove(checkout)
        for name in stand_ins:
            del sys.modules[name]
        sys.modules.update({name: module for name, module in displaced.items() if module})


class _Policy:
    def __init__(self, *specs: object) -> None:
        pass


class TableSimulator(gymnasium.Env):  # type: ignore[misc]
    """As the authors evaluate: eight blocks, and only starts that their planner can solve."""

    metadata: ClassVar = {"render_modes": ["rgb_array"]}

    def __init__(self, checkout: str) -> None:
        self._authors = _authors(checkout)
        self.action_space = gymnasium.spaces.Box(-0.1, 0.1, (2,))
        self.table: Any = None
        self.planner: Any = None

    def reset(self, *, seed: int, options: Mapping[str, str]) -> tuple[Any, dict[str, Any]]:
        self.close()
        reward = self._authors.rewards[options["family"]]
        connect = pybullet.connect  # with any options, it prints on the standard output
        with warnings.catch_warnings(), patch("pybullet.connect", lambda x, options: connect(x)):
            warnings.filterwarnings("ignore", ".*precision lowered")
            table = self.table = self._authors.table(self._authors.blocks, True, reward, seed=seed)
        table.time_step_spec = table.action_spec = lambda: None
        self.planner = self._authors.planner(table, use_ee_planner=True)
        before = np.random.get_state()
        np.random.seed(seed)
        try:
            for _ in range(_MAX_STARTS):
                seen = table.reset()
                if self.planner.get_plan(table.compute_state()):
                    return {key: seen[key] for key in _SHOWN}, {}
        finally:
            np.random.set_state(before)
        raise CaseError(f"the authors' planner solved none of {_MAX_STARTS} starts.")

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        seen, reward, done, _ = self.table.step(action)
        return {key: seen[key] for key in _SHOWN}, reward, done, False, {}

    def close(self) -> None:
        if self.table is not None:
            self.table.pybullet_client.disconnect()
            self.table = None
