import jinja2
import numpy as np
import pytest

from dpen_jax.reports import page, plots
from tests.reports.browser import HOSTILE_NAME, open_page

EVERY_MACRO = """{% extends "base.html" %}{% import "macros.html" as ui %}{% block content %}
<div class="stats">{{ ui.stat(name, 0.256|percent, name) }}{{ ui.stat("Error", 12.34|number(1, "px")) }}</div>
{{ ui.note(name) }}
{% call ui.section(name, name) %}
  {{ ui.table([name, "Count"], [[name, 3], ["unknown", none]]) }}
  {% call ui.table(["State"]) %}{{ ui.row([ui.badge(name, "good")], strong=true) }}{% endcall %}
  {{ ui.facts({name: name}) }}{{ ui.figure(chart, name) }}<div class="gallery">{{ ui.figure(image, name) }}</div>
{% endcall %}{% endblock %}"""


def test_names_stay_text_in_every_macro(tmp_path, monkeypatch):
    environment = page._environment()
    loaders = [jinja2.DictLoader({"every_macro.html": EVERY_MACRO}), environment.loader]
    monkeypatch.setattr(environment, "loader", jinja2.ChoiceLoader(loaders))
    with plots.chart() as figure:
        figure.subplots().barh([HOSTILE_NAME, "前"], [1, 2])
        chart = plots.chart_uri(figure)
    image = plots.image_uri(np.full((90, 160, 3), 128, np.uint8))
    path = tmp_path / "page.html"
    page.write_page(path, "every_macro.html", title=HOSTILE_NAME, name=HOSTILE_NAME, chart=chart, image=image)

    visit = open_page(path)
    visit.assert_sound()
    assert visit.title == HOSTILE_NAME
    assert visit.images == 2
    assert visit.rows == [[HOSTILE_NAME, "Count"], [HOSTILE_NAME, "3"], ["unknown", "–"], ["State"], [HOSTILE_NAME]]


def test_the_browser_notices_a_faulty_page(tmp_path):
    path = tmp_path / "faulty.html"
    path.write_text(f'<img src="missing.png"><p style="width: 9999px">{HOSTILE_NAME}</p>')
    visit = open_page(path)
    assert visit.errors and visit.requests and visit.active_elements and visit.broken_images and visit.overflows


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (page.number(1234.56, 1, "px"), "1,234.6\u00a0px"),
        (page.number(-0.01), "0.0"),
        (page.number(float("nan")), "–"),
        (page.percent(0.256), "25.6%"),
        (page.percent(None), "–"),
        (page.clock(59.97), "1:00.0"),
        (page.clock(3723, 0), "1:02:03"),
        (page.clock(-1.5), "-0:01.5"),
    ],
)
def test_formats(text, expected):
    assert text == expected
