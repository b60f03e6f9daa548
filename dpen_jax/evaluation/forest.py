"""The zone paper's rival: a random forest on head pose, iris direction and eye openness.

The trees are kept as plain arrays, because scikit-learn can only save them with pickle.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dpen_jax.faces.face import Face

_TREES = 100
# These bound the forest's share of a bundle at about 5 MB, and its fitting at a few seconds.
_MAX_LEAVES = 512
_MAX_SAMPLES_A_TREE = 10_000


def face_features(faces: Sequence[Face]) -> np.ndarray:
    features = [[*face.head_pose_deg, *face.iris_direction_deg, face.eye_openness] for face in faces]
    return np.nan_to_num(np.array(features, np.float32).reshape(-1, 6))


def fit_forest(features: np.ndarray, zones: np.ndarray) -> Any:
    """A scikit-learn forest that gives each zone the same weight, as macro accuracy does."""
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(
        _TREES,
        max_leaf_nodes=_MAX_LEAVES,
        max_samples=min(len(zones), _MAX_SAMPLES_A_TREE),
        class_weight="balanced",
        random_state=0,
        n_jobs=-1,
    ).fit(features, zones)


def forest_arrays(forest: Any) -> dict[str, np.ndarray]:
    """All the trees' nodes, end to end. A leaf is its own child, so every walk can take the same number of steps."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.stack([tree.children_left, tree.children_right], axis=1)
        children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))
    return {
        "roots": roots.astype(np.int32),
        "children": np.concatenate(children).astype(np.int32),
        "feature": np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.uint8),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "shares": np.concatenate([tree.value[:, 0] for tree in trees]).astype(np.float32),
        "zones": forest.classes_.astype(np.int32),
    }


def predict_forest(arrays: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    frames = np.arange(len(features))
    votes = np.zeros((len(features), len(arrays["zones"])))
    for root in arrays["roots"]:
        nodes = np.full(len(features), root)
        for _ in range(_MAX_LEAVES):
            goes_right = features[frames, arrays["feature"][nodes]] > arrays["threshold"][nodes]
            nodes, previous = arrays["children"][nodes, goes_right.astype(int)], nodes
            if np.array_equal(nodes, previous):
                break
        votes += arrays["shares"][nodes]
    return arrays["zones"][votes.argmax(axis=1)]
