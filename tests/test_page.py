import http.client
import re
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

import tutee

expect.set_options(timeout=90_000)


@contextmanager
def served(run, port=0):
    line = [sys.executable, "-m", "tutee", "serve", str(run), "--port", str(port)]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(int(found[1]) for text in server.stderr if (found := re.search(r"127.0.0.1:(\d+)", text)))
        finally:
            server.kill()


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda one: one.url.startswith(("http://127.0.0.1:", "data:")) or problems.append(one.url))
        yield page
        assert not problems


def settled(page):
    expect(page.locator("#busy")).to_be_empty()


def test_a_person_slides_compares_and_drives_in_a_house(page):
    with served("house") as port:
        page.goto(f"http://127.0.0.1:{port}")
        expect(page.locator("#watched canvas")).to_be_visible()
        before = page.inner_text("#watched")
        page.get_by_role("slider", name="house exploration").fill("0.8")
        expect(page.locator("#evidence")).to_have_text("Set the weights")
        settled(page)
        assert page.inner_text("#watched") != before
        page.click("#restart")
        page.get_by_role("tab", name="Compare").click()
        expect(page.locator("#compare canvas")).to_have_count(2)
        page.keyboard.press("ArrowRight")
        expect(page.locator("#evidence")).to_have_text("Picked B")
        page.get_by_role("tab", name="Drive").click()
        expect(page.locator("#camera img")).to_be_visible()
        for count, key in enumerate(["ArrowLeft", "ArrowUp", "w"], 1):
            page.keyboard.press(key)
            expect(page.locator("#driven")).to_contain_text(f"Step {count}.")
        page.click("#use-drive")
        expect(page.locator("#evidence li")).to_have_text(["Picked B", "Showed 3 steps"])
        page.fill("#name", "evening")
        page.keyboard.press("Enter")
        expect(page.locator("#notice")).to_contain_text("Saved")
        shown = page.locator("output").all_inner_texts()
    assert shown == [f"{100 * weight:.0f}%" for weight in tutee.load("house").steer("evening").weights.values()]


def test_answers_survive_a_restart_and_text_stays_text(page, buffet, language_models, tmp_path):
    shutil.copytree(buffet.run.folder, tmp_path / "run")
    typed = "I want hot soup <img src=x onerror=alert(1)>"
    with served(tmp_path / "run") as port:
        page.goto(f"http://127.0.0.1:{port}/#compare")
        expect(page.locator("#compare img")).to_have_count(2)
        page.get_by_role("button", name="Prefer A").click()
        page.fill("#text", typed)
        page.keyboard.press("Enter")
        expect(page.locator("#evidence li")).to_have_count(2)
        settled(page)
    with served(tmp_path / "run", port):
        page.reload()
        expect(page.locator("#evidence li")).to_have_text(["Picked A", f"Said “{typed}”"])
        expect(page.locator("#objectives")).to_contain_text("<b>cake</b>")
        page.click("#undo")
        expect(page.locator("#evidence li")).to_have_count(1)


def test_other_hosts_and_origins_and_bad_requests_are_refused(buffet, tmp_path):
    shutil.copytree(buffet.run.folder, tmp_path / "run")
    with served(tmp_path / "run") as port:

        def status(path, body, **headers):
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("POST", path, body, {"content-type": "application/json"} | headers)
                return connection.getresponse().status

        assert status("/api/state", "{}", origin=f"http://127.0.0.1:{port}") == 200
        assert status("/api/restart", "{}", origin="http://example.test") == 403
        assert status("/api/restart", "{}", origin="http://127.0.0.1:1") == 403
        assert status("/api/restart", "{}", host=f"example.test:{port}") == 403
        assert status("/api/restart", "{}", **{"content-type": "text/plain"}) == 400
        for path, body in [("_keep", "{}"), ("slide", '{"weights": [1]}'), ("save", '{"name": "../x"}'), ("say", "[")]:
            assert status(f"/api/{path}", body) == 400
        assert status("/api/answer", '{"token": "stale", "pick": "a"}') == 200
    assert not (tmp_path / "run" / "preferences").exists()
