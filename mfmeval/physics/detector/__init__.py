"""MIST-style and S3R-style detectors: `mfmeval fit` trains one, and `detector:DIR` runs it."""

from mfmeval.physics.detector.model import Detector

__all__ = ["Detector"]
