"""Which column is taken for what."""

import h5py
import numpy as np
import pandas as pd
import pytest

import tutee

ROWS = np.arange(6)


def roles(*names, **selection):
    frame = pd.DataFrame({name: ROWS % 2 if name == "done" else ROWS for name in names})
    return tutee.read(frame, **selection).columns


@pytest.mark.parametrize(
    ("now", "then"),
    [
        ("s", "s2"),
        ("s", "s'"),
        ("state", "state_"),
        ("state", "state_prime"),
        ("obs_t", "obs_tp1"),
        ("obs", "obs2"),
        ("Observation 0", "nextObs[0]"),
    ],
)
def test_the_next_observation_never_becomes_an_input(now, then):
    assert roles(now, then, "a") == {now: "observation", then: "next observation", "a": "action"}


@pytest.mark.parametrize("name", ["obs_next_waypoint", "obs_gap_next", "obs2"])
def test_a_name_with_no_counterpart_is_an_observation(name):
    assert roles("obs1", name, "action")[name] == "observation"


def test_a_next_action_is_no_observation():
    assert roles("obs_0", "action_0", "next_action_0")["next_action_0"] == "unused"


def test_every_action_column_is_used_or_reported():
    assert roles("obs", "action_0", "action_gripper")["action_gripper"] == "action"
    frame = pd.DataFrame(dict.fromkeys(["obs", "state_1", "action", "action_name", "action_prob"], ROWS))
    assert "state_1, action_name not used" in tutee.read(frame).warnings[0]


def test_a_star_takes_only_what_has_no_other_role():
    found = roles("episode", "step", "x", "next_x", "y", "next_y", "reward", "done", "action", obs="*")
    assert [name for name, role in found.items() if role == "observation"] == ["x", "y"]


@pytest.mark.parametrize("episode", [{}, {"episode": 0}])
@pytest.mark.parametrize(
    "other",
    [
        {"eps": 0.9**ROWS},
        {"t": [21.5, 20.1, 22, 21, 20, 23]},
        {"frame": "base_link"},
        {"time_step": 0.02},
        {"step": ROWS, "frame": -ROWS},
    ],
)
def test_a_look_alike_neither_sorts_nor_splits(episode, other):
    data = tutee.read(pd.DataFrame({"obs": ROWS, "action": ROWS, **episode, **other}))
    assert (data.observations.ravel().tolist(), data.episodes) == (ROWS.tolist(), 1)


def test_a_step_counter_alone_marks_episodes():
    assert tutee.read({"obs": ROWS, "action": ROWS, "t": [0, 1, 2, 0, 0, 1]}).lengths.tolist() == [3, 1, 2]
    assert tutee.read({"obs": ROWS, "action": ROWS, "T": [21, 20, 22, 23, 22, 24]}).episodes == 1


def test_options_take_any_collection_of_names():
    frame = pd.DataFrame(np.arange(12.0).reshape(4, 3))
    assert tutee.read(frame, obs=frame.columns[1:], action=0).observations[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    "printed",
    [list, tuple, repr, lambda row: repr(np.float32(row)), lambda row: row[:, None], lambda row: tuple(row.tolist())],
)
def test_vectors_are_read_however_python_printed_them(tmp_path, printed):
    seen = np.arange(12).reshape(6, 2) / 4
    frame = pd.DataFrame(
        {"obs": [str(printed(row)) for row in seen], "action": [f"tensor({x:.4f})" for x in seen[:, 0]]}
    )
    frame.to_csv(tmp_path / "log.csv")
    data = tutee.read(tmp_path / "log.csv")
    assert (data.observations.tolist(), data.actions.tolist()) == (seen.tolist(), seen[:, :1].tolist())


def test_cells_that_span_lines_are_read_across_blocks(tmp_path):
    cell = str(np.random.default_rng(0).random(17))
    pd.DataFrame({"obs": [cell] * 50_000, "action": 1}).to_csv(tmp_path / "log.csv")
    assert "\n" in cell and tutee.read(tmp_path / "log.csv").observations.shape == (50_000, 17)


def test_tuples_are_rows_or_parts_as_their_lengths_say():
    seen = np.arange(12.0).reshape(6, 2)
    assert tutee.read({"obs": tuple(seen), "action": tuple(seen)}).observations.tolist() == seen.tolist()
    assert tutee.read({"obs": (seen, seen[:, :1]), "action": ROWS}).observation_space.form == "tuple"
    assert tutee.read({"obs": [{"x": row} for row in seen], "action": ROWS}).observations.tolist() == seen.tolist()


def test_a_list_of_dicts_holds_steps_or_episodes():
    seen = np.arange(12.0).reshape(6, 2)
    assert tutee.read([{"obs": row, "action": row} for row in seen]).lengths.tolist() == [6]
    assert tutee.read([{"obs": seen, "action": ROWS, "score": 3.5}] * 2).lengths.tolist() == [6, 6]


def test_hdf5_episodes_of_ones_own(tmp_path):
    with h5py.File(tmp_path / "log.h5", "w") as file:
        for number in range(2):
            file[f"episode_{number}/obs"], file[f"episode_{number}/actions"] = ROWS, ROWS
    assert tutee.read(tmp_path / "log.h5").lengths.tolist() == [6, 6]


def test_hidden_and_mismatched_values_are_refused():
    with pytest.raises(tutee.InputError, match="row 2, column obs"):
        tutee.read({"obs": np.ma.masked_equal(ROWS, 2), "action": ROWS})
    with pytest.raises(tutee.InputError, match="columns obs_temp, but"):
        tutee.read([{"obs_speed": ROWS, "action": ROWS}, {"obs_temp": ROWS, "action": ROWS}])
