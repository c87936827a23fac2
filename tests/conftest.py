import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from probes import demonstrate, mountain_car_expert

import tutee

gc.set_threshold(100_000)  # as the command does
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
SHARED = Path(__file__).parents[2] / "shared" / "data" / "formats"


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Tests share compiled code with each other, and leave the user's own folders alone."""
    os.environ["TUTEE_CACHE"] = str(tmp_path_factory.getbasetemp().parent / "tutee-cache")
    os.environ["MINARI_DATASETS_PATH"] = str(tmp_path_factory.mktemp("minari"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)


@pytest.fixture
def public_data():
    if not SHARED.is_dir():
        pytest.skip("the public datasets are not beside this checkout")
    return SHARED


@pytest.fixture
def command(tmp_path):
    def run(*arguments, **options):
        line = [sys.executable, "-m", "tutee", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, cwd=tmp_path, check=False, **options)

    return run


@pytest.fixture(scope="session")
def car_demos():
    return demonstrate("MountainCar-v0", mountain_car_expert, episodes=4)


@pytest.fixture(scope="session")
def car_run(car_demos, private_folders, tmp_path_factory):
    """A short GAIL run. Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("runs") / "car"
    tutee.imitate(car_demos, "MountainCar-v0", steps=4096, out=folder)
    return folder


@pytest.fixture(scope="session")
def buffet(private_folders, tmp_path_factory):
    """A promptable run. Tests that save preferences work on a copy."""
    small = {"envs": 32, "horizon": 8, "minibatch": 128, "hidden": [32, 32], "memory": 0, "rate": 3e-3, "discount": 0}
    folder = tmp_path_factory.mktemp("runs") / "buffet"
    return tutee.train("probes:Buffet", "promptable", steps=60_000, settings=small, out=folder)


@pytest.fixture(scope="session")
def language_models():
    try:
        tutee.LocalReader()("Hello.", {"a": "", "b": ""})
    except tutee.InputError as error:
        pytest.skip(f"the language models cannot be fetched: {error}")
