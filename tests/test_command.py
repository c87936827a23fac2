import json
import subprocess
import sys
from pathlib import Path

import pytest
from probes import demonstrate, drift_expert

import tutee
from tutee.core.settings import flat, parse_assignments
from tutee.runs.recipes import RECIPES


def result_of(process):
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@pytest.mark.slow
def test_demo_matches_its_demonstrator(command):
    result = result_of(command("demo", "--json"))
    assert result["mean_return"] >= result["demonstrator_return"] - 0.05 * abs(-500 - result["demonstrator_return"])


def test_from_a_csv_and_an_own_class_to_onnx(command, tmp_path):
    demos = demonstrate("Drift-v0", drift_expert, 4)
    lines = (
        f"{row // 25},{x[0]},{a[0]}"
        for row, (x, a) in enumerate(zip(demos["observations"], demos["actions"], strict=True))
    )
    (tmp_path / "log.csv").write_text("try,offset,push\n" + "\n".join(lines))
    (tmp_path / "mine.py").write_text("from probes import Drift as Rig")
    (tmp_path / "small.toml").write_text("envs = 4\nhorizon = 8")
    columns = "--obs", "offset", "--action", "push", "--episode", "try"
    summary = result_of(command("inspect", "log.csv", *columns, "--json"))
    assert (summary["episodes"], summary["steps"], summary["mean_return"]) == (4, 100, None)
    options = "--env", "mine:Rig", "--env-arg", "noise=0", "--config", "small.toml", "--set", "horizon=16"
    assert (
        result_of(command("imitate", "log.csv", *columns, *options, "--out", "run", "--steps", 100, "--json"))["steps"]
        == 100
    )
    assert result_of(command("resume", "run", "--steps", 200, "--json"))["steps"] == 200
    plan = tutee.load(tmp_path / "run").run.plan
    assert (plan.settings["envs"], plan.settings["horizon"], plan.env_args) == (4, 16, {"noise": 0})
    score = result_of(command("evaluate", "run", "--episodes", 5, "--json"))
    assert score["interval"][0] < score["mean_return"] < score["interval"][1] and score["mean_return"] > -3
    assert result_of(command("record", "run", "--out", "more.parquet", "--episodes", 2, "--json"))["steps"] == 50
    assert result_of(command("export", "run", "policy.onnx", "--json"))["inputs"] == ["observation"]
    assert (tmp_path / result_of(command("report", "run", "--json"))["path"]).is_file()
    assert tutee.load(tmp_path / "run").act({"offset": 0.5})[0] < -0.7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "absent.csv"], "absent.csv does not exist"),
        (["evaluate", "."], "is not a run"),
        (["train", "--env", "CartPole-v1", "--out", "run", "--set", "rate"], "KEY=VALUE"),
        (["train", "--out", "run"], "--env"),
    ],
)
def test_bad_input_exits_2_without_a_traceback(command, arguments, message):
    result = command(*arguments, "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr and "Traceback" not in result.stderr


def test_inspect_prints_roles_ranges_and_escaped_text(command, tmp_path):
    (tmp_path / "log.csv").write_text("obs_a,obs_b,action,note\n1.5,\x1b[31mred,0,x\n2.5,blue,1,y\n")
    text = command("inspect", "log.csv").stdout
    assert "unused       note" in text and "number, 1.5 to 2.5" in text
    assert "\x1b" not in text and r"\x1b[31mred" in text


def test_help_and_inspect_load_no_heavy_library():
    code = "import sys, tutee.cli; print('numpy' in sys.modules); tutee.inspect; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "False"]


def test_a_missing_extra_names_its_install_command(car_run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(tutee.InputError, match=r"pip install '\.\[onnx\]'"):
        tutee.export(car_run, tmp_path / "policy.onnx")


def test_assignments_are_toml_or_text():
    parsed = parse_assignments(["a=1e-3", "b=[1, 2]", "c=False", "d=some/folder", "e = x=y"], "--set")
    assert parsed == {"a": 0.001, "b": [1, 2], "c": False, "d": "some/folder", "e": "x=y"}


def test_the_settings_page_lists_every_default():
    listed = {}
    for line in (Path(__file__).parents[1] / "docs" / "settings.md").read_text("utf-8").splitlines():
        name, *cells = [cell.strip(" `") for cell in line.split("|")[1:-2]] or [""]
        if name == "Setting":
            tables = [listed.setdefault(algorithm, {}) for algorithm in cells]
        elif line.startswith("| `"):
            for defaults, cell in zip(tables, cells, strict=True):
                defaults.update({name: cell} if cell != "–" else {})
    assert listed == {
        algorithm: {name: json.dumps(value) for name, value in flat(recipe.defaults).items()}
        for algorithm, recipe in RECIPES.items()
    }
