import json
import subprocess
import sys

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import tutee
from tutee.houses import navigation
from tutee.houses.generation import generate_house
from tutee.houses.house import CELL, NOTHING, TARGETS, WALL, House, Thing
from tutee.houses.navigation import DONE, DOWN, LEFT, MOVE, UP
from tutee.houses.procthor import HouseFolder
from tutee.houses.scenes import make_scene, path_lengths

step = jax.jit(navigation.step, static_argnums=0)


def corridor(*things):
    """Five metres long and 1.25 wide. Things are (kind, cell along it, bottom, top); those on the floor block it."""
    house = House.solid((22, 7), 1)
    house.heights[1:21, 1:6], house.floors[1:21, 1:6] = 0, 0
    for kind, at, bottom, top in things:
        house.add(Thing(kind, (at, slice(1, 6) if kind == "Fridge" else 3), bottom, top), blocks=bottom == 0)
    return house


def walk(house, actions, task="ObjectNav"):
    """From the corridor's first cell, facing along it."""
    scene = make_scene(house, np.random.default_rng(0), task == "ObjectNav", 24)
    scene = scene._replace(starts=np.tile(np.int32([1, 3]), (16, 1)), farthest=np.full(16, 4.75, np.float32))
    scenes = jax.tree.map(lambda array: jax.numpy.asarray(array)[None], scene)
    state, outcomes = navigation.begin(scenes, *np.zeros(3, np.int32)), []
    for action in [MOVE, *actions]:
        state, outcome = step(task, scenes, state, action)
        outcomes.append(outcome)
    return jax.tree.map(lambda *values: np.array(values), *outcomes)


@pytest.mark.parametrize("task", ["ObjectNav", "FleeNav"])
@pytest.mark.filterwarnings("ignore:.*must be a float")
def test_gymnasium_accepts_the_tasks(task):
    env = gym.make(f"tutee/{task}-v0", render_mode="rgb_array", view="above" if task == "FleeNav" else "first-person")
    check_env(env.unwrapped)
    env.reset(seed=0)
    assert env.unwrapped.reward_space.contains(env.step(MOVE)[1]) and env.render().std() > 0


@pytest.mark.parametrize("imports", ["tutee, gymnasium", "gymnasium, tutee"])
def test_the_ids_exist_whichever_is_imported_first(imports):
    subprocess.run([sys.executable, "-c", f"import {imports}; gymnasium.spec('tutee/ObjectNav-v0')"], check=True)


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_every_room_of_a_house_can_be_reached(seed, rooms):
    house = generate_house(np.random.default_rng(seed), rooms)
    parts = ndimage.label(house.heights == 0)[0]
    assert house.rooms == rooms and np.bincount(parts.ravel())[1:].max() > 0.95 * (parts > 0).sum()
    assert (house.heights[[0, -1]] == WALL).all() and (house.heights[:, [0, -1]] == WALL).all()


def test_paths_go_round_corners():
    passable = np.ones((3, 3), bool)
    passable[1, :2] = False
    assert path_lengths(passable, np.arange(9).reshape(3, 3) == 0)[2, 0] == 6 * CELL
    assert path_lengths(np.ones((3, 3), bool), np.arange(9).reshape(3, 3) == 0)[2, 2] == pytest.approx(8**0.5 * CELL)


def test_a_direct_walk_earns_what_the_objectives_define():
    outcomes = walk(corridor(("Chair", 17, 0, 0.85)), [MOVE] * 12 + [DONE])
    totals = dict(zip(navigation.OBJECTIVES["ObjectNav"], outcomes.objectives.sum(0), strict=True))
    crowded = 0.005 * (169 - 5 * np.minimum(np.arange(2, 9) + 6, 13)).sum()  # until within 2 m of the chair
    expected = {"time_efficiency": -0.13, "path_efficiency": 3 + 4, "house_exploration": 1.2, "safety": -crowded}
    assert totals == pytest.approx(expected | {"object_exploration": 4}, abs=1e-4)
    assert (outcomes.success[-1], outcomes.spl[-1], outcomes.task_reward.sum()) == (1, 1, 10)
    assert outcomes.terminated.tolist() == [False] * 13 + [True]


def test_stopping_short_fails_and_a_detour_lowers_spl():
    house = corridor(("Chair", 17, 0, 0.85))
    assert walk(house, [MOVE] * 10 + [DONE]).success[-1] == 0
    turn = [LEFT] * 6
    assert walk(house, [MOVE] * 2 + turn + [MOVE] * 2 + turn + [MOVE] * 12 + [DONE]).spl[-1] == pytest.approx(0.75)


@pytest.mark.parametrize(("thing", "tilt"), [(("BasketBall", 17, 0, 0.2), DOWN), (("Television", 17, 1.6, 2.1), UP)])
def test_low_and_high_targets_need_the_camera_tilted(thing, tilt):
    near = [MOVE] * 13
    assert walk(corridor(thing), [*near, DONE]).success[-1] == 0
    assert walk(corridor(thing), [*near, tilt, DONE]).success[-1] == 1


def test_a_hidden_target_leaves_no_trace_in_the_observation():
    def seen(at):
        house = corridor(("Bowl", at, 0.7, 0.9))
        house.heights[8, 2:6] = WALL
        return walk(house, [MOVE, UP, DOWN]).observation

    first, second = seen(14), seen(19)
    assert not first["target"].any() and not first["landmark"].any() and (first["category"] == NOTHING).all()
    assert all((first[name] == second[name]).all() for name in first)


def test_walls_stop_the_agent_and_fleeing_is_scored_by_distance():
    outcomes = walk(corridor(), [MOVE] * 25 + [DONE], "FleeNav")
    assert outcomes.observation["body"][:, 1].sum() == 6 and outcomes.success[-1] == pytest.approx(1)
    assert walk(corridor(), [MOVE] * 10 + [DONE], "FleeNav").success[-1] == pytest.approx(10 / 19)


def test_training_and_unseen_houses_differ():
    train, unseen = (gym.make("tutee/ObjectNav-v0", split=split).unwrapped for split in ("train", "unseen"))
    assert (train.reset(seed=0)[0]["depth"] != unseen.reset(seed=0)[0]["depth"]).any()


def two_rooms(folder, **changes):
    """Two rooms of 3 × 3 m side by side, a door from z = 2 to 3 between them, and a bed turned by 90°."""

    def points(*corners):
        return [{"x": x, "y": 0, "z": z} for x, z in corners]

    plan = {
        "rooms": [
            {"roomType": "Bedroom", "floorPolygon": points((x, 0), (x, 3), (x + 3, 3), (x + 3, 0))} for x in (0, 3)
        ],
        "walls": [{"id": "shared", "polygon": points((3, 3), (3, 0))}],
        "doors": [{"room0": "a", "room1": "b", "wall0": "shared", "holePolygon": points((0, 0), (1, 0))}],
        "objects": [{"assetId": "Bed_1", "position": {"x": 4.5, "y": 0.25, "z": 0.5}, "rotation": {"y": 90}}],
    }
    bed = {"assetId": "Bed_1", "objectType": "Bed", "boundingBox": {"x": 1, "y": 0.5, "z": 2}}
    (folder / "asset-database.json").write_text(json.dumps({"Bed": [bed]}))
    (folder / "house.json").write_text(json.dumps(plan | changes))
    return HouseFolder(folder).read(folder / "house.json")


def test_a_procthor_file_becomes_its_floor_plan(tmp_path):
    house = two_rooms(tmp_path)
    (bed,) = house.things
    assert (bed.category, np.ptp(bed.cells[0]) + 1, np.ptp(bed.cells[1]) + 1) == (TARGETS.index("Bed"), 8, 4)
    assert (house.heights[13:15, 2:10] == WALL).any(0).all() and not house.heights[13:15, 10:14].any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rooms": "none"}, "not one of ProcTHOR's files"),
        ({"rooms": []}, "must have rooms"),
        ({"objects": [{"assetId": "Sofa_9", "position": {}}]}, "Sofa_9"),
    ],
)
def test_a_faulty_house_file_is_named(tmp_path, changes, message):
    with pytest.raises(tutee.InputError, match=f"house.json.*{message}"):
        two_rooms(tmp_path, **changes)


def test_real_procthor_houses_are_connected(public_data):
    folder = HouseFolder(public_data.parent / "houses")
    for path, rooms in zip(folder.paths, (3, 4), strict=True):
        house = folder.read(path)
        parts = ndimage.label(house.heights == 0)[0]
        largest = parts == np.bincount(parts.ravel())[1:].argmax() + 1
        assert house.rooms == rooms == len(np.unique(house.floors[largest]))
