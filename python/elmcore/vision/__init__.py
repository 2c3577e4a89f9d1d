"""Image classification, object detection, tracking, and gesture and character recognition.

:class:`ImageClassifier`, :class:`LocalReceptiveFields` and :class:`ShiftAugmented` need no further
packages. The rest needs the ``[vision]`` extra, which installs OpenCV and Pillow.
"""

from ._characters import CharacterClassifier, local_graph_structure
from ._classifier import ImageClassifier
from ._detector import Detections, Detector
from ._fields import LocalReceptiveFields
from ._gestures import GestureClassifier, motion_image
from ._images import read_frames, read_image
from ._shifts import ShiftAugmented
from ._tracker import Tracker

__all__ = [
    "CharacterClassifier",
    "Detections",
    "Detector",
    "GestureClassifier",
    "ImageClassifier",
    "LocalReceptiveFields",
    "ShiftAugmented",
    "Tracker",
    "local_graph_structure",
    "motion_image",
    "read_frames",
    "read_image",
]

_ESTIMATORS = (
    CharacterClassifier,
    Detector,
    GestureClassifier,
    ImageClassifier,
    LocalReceptiveFields,
    ShiftAugmented,
)
