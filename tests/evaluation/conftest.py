import pytest

from tests.evaluation.material import draw_rows, save_model, save_table


@pytest.fixture(scope="session")
def yaw_rows(tmp_path_factory):
    return draw_rows(tmp_path_factory.mktemp("drawn"))


@pytest.fixture(scope="session")
def yaw_table(yaw_rows):
    return save_table(yaw_rows[0]["face"].with_name("frames.csv"), yaw_rows)


@pytest.fixture(scope="session")
def gaze_model(yaw_table, tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("gaze") / "bundle", yaw_table, {})


@pytest.fixture(scope="session")
def zone_model(yaw_table, tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("zones") / "bundle", yaw_table, {"model.network": "resnet18"})
