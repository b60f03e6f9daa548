import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from dpen_jax.evaluation import metrics
from dpen_jax.evaluation.intervals import interval_of_mean, interval_of_median


def test_degrees_are_those_of_the_papers_table():
    degrees = metrics.pixels_to_degrees(np.array([159.95, 29.69]), np.array([1280, 1280]), 127)
    assert degrees.round(2).tolist() == [15.87, 2.95]


def test_auc_by_hand():
    points = np.array([[50, 50], [0, 0], [50, 50], [0, 0]], float)
    truths = np.array([[56, 58], [0, 100], [50, 50], [100, 100]], float)
    auc = metrics.point_auc(points, truths, np.full((4, 2), 100.0))
    np.testing.assert_allclose(auc, [1 - np.pi / 100, 1 - np.pi / 4, 1, 0], atol=1e-9)


@pytest.mark.parametrize("sigma_px", [15, 80])
def test_auc_is_scikit_learns_for_a_gaussian_map_of_any_width(sigma_px):
    random, size = np.random.default_rng(0), np.array([160.0, 90.0])
    pixels = np.stack(np.meshgrid(np.arange(160), np.arange(90)), axis=-1).reshape(-1, 2) + 0.5
    points, truths = random.uniform(-0.3, 1.3, (12, 2)) * size, random.random((12, 2)) * size
    for point, truth, auc in zip(
        points, truths, metrics.point_auc(points, truths, np.tile(size, (12, 1))), strict=True
    ):
        heat = stats.multivariate_normal(point, sigma_px**2).pdf(np.vstack([truth, pixels]))
        assert auc == pytest.approx(reference.roc_auc_score([1] + [0] * len(pixels), heat), abs=0.003)


def test_zone_accuracies_by_hand():
    confusion = metrics.confusion_matrix(np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 2, 1, -1]), 3)
    assert confusion.tolist() == [[3, 0, 1, 0], [0, 1, 0, 1], [0, 0, 0, 0]]
    assert metrics.macro_accuracy(confusion) == (3 / 4 + 1 / 2) / 2
    assert metrics.micro_accuracy(confusion) == 4 / 6


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_zone_accuracies_are_scikit_learns():
    random = np.random.default_rng(1)
    truths = random.choice(5, 500, p=[0.6, 0.2, 0.15, 0.05, 0])
    answers = np.where(random.random(500) < 0.7, truths, random.integers(-1, 5, 500))
    confusion = metrics.confusion_matrix(truths, answers, 5)
    assert (confusion == reference.confusion_matrix(truths, answers, labels=[0, 1, 2, 3, 4, -1])[:5]).all()
    assert metrics.macro_accuracy(confusion) == pytest.approx(reference.balanced_accuracy_score(truths, answers))
    assert metrics.micro_accuracy(confusion) == pytest.approx(reference.accuracy_score(truths, answers))


@pytest.mark.parametrize(("counts", "entropy"), [([9, 0, 0, 0], 0), ([2, 2, 2, 2], 1), ([5, 5, 0, 0], 0.5)])
def test_normalised_entropy(counts, entropy):
    assert metrics.normalised_entropy(np.array(counts)) == pytest.approx(entropy)


@pytest.mark.parametrize(("interval", "statistic"), [(interval_of_mean, np.mean), (interval_of_median, np.median)])
def test_intervals_resample_sessions_as_scipy_does(interval, statistic):
    random = np.random.default_rng(2)
    by_session = [random.normal(random.normal(50, 10), 5, random.integers(50, 300)) for _ in range(20)]
    sessions = np.repeat([f"s{number}" for number in range(20)], list(map(len, by_session)))
    expected = stats.bootstrap(
        (np.arange(20),),
        lambda drawn: statistic(np.concatenate([by_session[number] for number in drawn])),
        n_resamples=2000,
        method="percentile",
        rng=3,
    ).confidence_interval
    assert expected.high - expected.low > 6
    assert interval(np.concatenate(by_session), sessions) == pytest.approx(list(expected), abs=0.7)


def test_one_session_gives_no_interval():
    assert interval_of_mean(np.arange(9.0), np.array(["s"] * 9)) is None
