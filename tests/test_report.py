import base64
import io
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from probes import clone

import tutee

HOSTILE = "<img src=x onerror=document.title='run'>"


@pytest.fixture(scope="module")
def page(car_run, tmp_path_factory):
    table = {"obs": np.arange(60.0), HOSTILE: np.sin(np.arange(60))}
    cloned = clone(tutee.read(table, action=[HOSTILE]), steps=200)
    return tutee.report(car_run, cloned, out=tmp_path_factory.mktemp("report") / "report.html", episodes=5)


def test_the_page_holds_scores_curves_and_a_replay(page, car_run):
    text, score = page.read_text(), tutee.evaluate(car_run, episodes=5)
    assert "{:.5g} to {:.5g}".format(*score["interval"]) in text and "<td>demonstrator</td>" in text
    assert "Training loss" in text and "Discriminator loss" in text and "Agent against demonstrator" in text
    (replay,) = re.findall(r'src="data:image/webp;base64,([^"]+)"', text)
    assert Image.open(io.BytesIO(base64.b64decode(replay))).n_frames > 20
    assert not re.search("https?:|<script", text)


def test_a_browser_shows_column_names_as_text(page, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    document = subprocess.run(
        [browser, *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, check=True
    ).stdout
    assert "<title>tutee: car, bc</title>" in document
    assert f"<figcaption>{HOSTILE.replace('<', '&lt;').replace('>', '&gt;')}</figcaption>" in document


def test_only_an_earlier_report_is_replaced(car_demos, tmp_path):
    policy, path = clone(car_demos, steps=1), tmp_path / "page.html"
    assert tutee.report(policy, out=path) == tutee.report(policy, out=path)
    path.write_text("my notes")
    with pytest.raises(tutee.InputError, match="already exists"):
        tutee.report(policy, out=path)
