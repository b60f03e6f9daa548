"""The DPEN paper's linear baseline: the point of gaze from the face's landmarks."""

from collections.abc import Mapping, Sequence

import numpy as np

from dpen_jax.faces.face import Face

# Ridge penalties for each training row. Neighbouring landmarks move together, so plain least squares would overfit.
_PENALTIES = np.logspace(-4, 1, 6)
_ROWS_FOR_CHOOSING = 3000
_FOLDS = 3
# About as many as the paper's 98 landmarks: every fifth mesh point, the eye corners and both irises.
_LANDMARKS = np.unique(np.r_[0:468:5, 33, 133, 263, 362, 468:478])


def landmark_features(faces: Sequence[Face], frame_sizes_px: Sequence[tuple[int, int]]) -> np.ndarray:
    """The landmarks about the face's own centre and size, then that centre and size as fractions of the frame."""
    landmarks = np.array([face.landmarks_px[_LANDMARKS] for face in faces], np.float64)
    frames = np.array(frame_sizes_px)
    centres = landmarks.mean(axis=1)
    shapes = (landmarks - centres[:, None]).reshape(len(faces), -1)
    sizes = shapes.std(axis=1, keepdims=True)
    return np.concatenate([shapes / sizes, centres[:, :2] / frames, sizes / frames[:, :1]], axis=1)


def fit_regression(features: np.ndarray, points: np.ndarray, sessions: np.ndarray) -> dict[str, np.ndarray]:
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(features)
    scaled = scaler.transform(features)
    ridge = Ridge(_best_penalty(scaled, points, sessions) * len(points)).fit(scaled, points)
    weights = (ridge.coef_ / scaler.scale_).T
    return {"weights": np.ascontiguousarray(weights), "bias": ridge.intercept_ - scaler.mean_ @ weights}


def predict_regression(arrays: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    return features @ arrays["weights"] + arrays["bias"]


def _best_penalty(features: np.ndarray, points: np.ndarray, sessions: np.ndarray) -> float:
    """The one that does best on held-out training sessions, or on held-out stretches when there are too few."""
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GroupKFold, KFold

    if len(points) < _FOLDS:
        return float(_PENALTIES[-1])
    step = -(-len(points) // _ROWS_FOR_CHOOSING)
    features, points, sessions = features[::step], points[::step], sessions[::step]
    by_session = len(set(sessions)) >= _FOLDS
    folds = GroupKFold(_FOLDS).split(features, groups=sessions) if by_session else KFold(_FOLDS).split(features)
    errors = np.zeros(len(_PENALTIES))
    for fitted, held_out in folds:
        # One copy of the targets for each penalty lets a single decomposition serve them all.
        ridge = Ridge(np.repeat(_PENALTIES, 2) * len(fitted), solver="svd")
        ridge.fit(features[fitted], np.tile(points[fitted], len(_PENALTIES)))
        guesses = ridge.predict(features[held_out]).reshape(len(held_out), -1, 2)
        errors += np.linalg.norm(guesses - points[held_out, None], axis=-1).sum(axis=0)
    return float(_PENALTIES[errors.argmin()])
