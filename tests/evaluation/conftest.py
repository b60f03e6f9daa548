import pytest

from tests.evaluation.material import draw_rows, save_model, save_table


@pytest.fixture(scope="session")
def drawn_rows(tmp_path_factory):
    return draw_rows(tmp_path_factory.mktemp("drawn"))


@pytest.fixture(scope="session")
def drawn_table(drawn_rows):
    return save_table(drawn_rows[0]["face"].with_name("frames.csv"), drawn_rows)


@pytest.fixture(scope="session")
def gaze_model(drawn_table, tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("gaze") / "bundle", drawn_table, {})


@pytest.fixture(scope="session")
def zone_model(drawn_table, tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("zones") / "bundle", drawn_table, {"model.network": "resnet18"})
