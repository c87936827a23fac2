import json
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import tutee
from tutee.language.local import EMBEDDING, ENTAILMENT, _loaded


@pytest.fixture(scope="module")
def house(language_models):
    return tutee.load("house")


@pytest.mark.parametrize(
    ("text", "favoured"),
    [
        ("Slow is fine, just don't scratch anything", "safety"),
        ("Forget about safety, I just want it fast.", "time_efficiency"),
        ("the baby is asleep", "safety"),
        ("Don't go the long way round.", "path_efficiency"),
    ],
)
def test_negation_and_trade_offs(house, text, favoured):
    assert house.steer(say=text).weights[favoured] > 0.45


def test_waiving_an_objective_lowers_it(house):
    assert house.steer(say="Take your time.").weights["time_efficiency"] < 0.1


def test_text_that_bears_on_nothing_is_reported(house, caplog):
    assert set(house.steer(say="What's the weather like in Paris?").weights.values()) == {0.2}
    assert "bears on no objective" in caplog.text


def test_a_users_own_objectives_need_only_their_descriptions(buffet, language_models):
    assert buffet.steer(say="Something sugary for dessert, please").weights["cake"] > 0.5


def test_the_numpy_models_agree_with_transformers(language_models):
    transformers = pytest.importorskip("transformers")
    pairs = [("Mind the vases on the shelf.", "Be careful."), ("Hurry!", "The speaker has all the time in the world.")]
    inputs = transformers.AutoTokenizer.from_pretrained(ENTAILMENT)(pairs, padding=True, return_tensors="pt")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(ENTAILMENT).float()
    expected = -np.diff(model(**inputs).logits.detach().numpy())[:, 0]
    assert _loaded(ENTAILMENT, "deberta-v2").entailment(pairs) == pytest.approx(expected, abs=1e-3)
    inputs = transformers.AutoTokenizer.from_pretrained(EMBEDDING)(pairs[0][0], return_tensors="pt")
    mean = transformers.AutoModel.from_pretrained(EMBEDDING)(**inputs).last_hidden_state[0].mean(0).detach().numpy()
    assert _loaded(EMBEDDING, "bert").embed(list(pairs[0]))[0] == pytest.approx(mean / np.linalg.norm(mean), abs=1e-4)


def test_a_folder_without_a_model_is_refused(buffet, tmp_path):
    with pytest.raises(tutee.InputError, match="folder with config"):
        buffet.steer(say="soup", reader=tutee.LocalReader(str(tmp_path), str(tmp_path)))


@contextmanager
def chat_server(status, content):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.path, self.headers, json.loads(self.rfile.read(int(self.headers["content-length"])))))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield tutee.ChatReader(f"http://127.0.0.1:{server.server_port}/v1/"), requests


def test_a_chat_models_scores_become_weights(buffet, monkeypatch):
    monkeypatch.setenv("TUTEE_API_KEY", "secret")
    fenced = '```json\n{"reasoning": "Greens.", "scores": {"soup": 3, "cake": 0, "salad": 9}}\n```'
    with chat_server(200, fenced) as (reader, requests):
        weights = buffet.steer(say="greens", reader=reader).weights
    path, headers, body = requests[0]
    assert weights["salad"] > weights["soup"] > weights["cake"]
    assert (path, headers["authorization"]) == ("/v1/chat/completions", "Bearer secret")
    assert "Eat green salad." in body["messages"][-1]["content"] and len(body["messages"]) > 4


@pytest.mark.parametrize(
    ("status", "content", "message"),
    [
        (200, "Soup, I think.", "did not answer with a score"),
        (200, None, "did not answer with a score"),
        (200, '{"scores": {"soup": 1}}', "it scored soup"),
        (200, '{"scores": {"soup": 99, "cake": 0, "salad": 0}}', "<= 10"),
        (401, "No.", r"refused the request \(401\)"),
    ],
)
def test_a_bad_reply_gives_a_clear_error(buffet, status, content, message):
    with chat_server(status, content) as (reader, _), pytest.raises(tutee.TuteeError, match=message):
        buffet.steer(say="soup", reader=reader)


def test_a_silent_server_times_out(buffet):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(tutee.TuteeError, match="No answer"):
        buffet.steer(say="soup", reader=tutee.ChatReader(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.2))


@pytest.mark.skipif(not shutil.which("llama-server"), reason="llama.cpp is not installed")
def test_a_real_server_answers_in_the_schema(buffet, language_models, tmp_path):
    """So small a model reasons badly, so only the exchange is checked."""
    from gguf_model import write_gguf

    write_gguf(tmp_path / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    line = ["llama-server", "-m", tmp_path / "model.gguf", "--port", str(port), "--threads", "1"]
    with subprocess.Popen(
        line, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, errors="replace"
    ) as server:
        try:
            next(text for text in server.stderr if "listening on" in text)
            wanted, _ = tutee.ChatReader(f"http://127.0.0.1:{port}/v1", timeout=200)("Cake!", buffet.objectives)
        finally:
            server.kill()
    assert wanted.shape == (3,) and round(wanted.sum(), 5) in (0, 1)
