"""Programs that pip cannot install. A test skips without them, except in CI, where it fails."""

import os

import pytest


def missing(what):
    message = f"{what} is not installed; .ci/run names the packages"
    (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
