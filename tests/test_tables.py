import json
from functools import partial

import numpy as np
import pandas as pd
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from probes import assert_same_dataset

import tutee

CLEAN = """episode,step,obs_0,obs_1,obs_light,action,reward,done
0,0,0.5,1200.25,red,0.1,1.0,false
0,1,0.75,-1.5,blue,0.3,1.5,true
1,0,0.125,2.5,red,-0.2,0.0,false
1,1,0.25,3.5,blue,0.4,2.0,false
"""
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def read_text(tmp_path):
    def read(text, name="log.csv", **selection):
        (tmp_path / name).write_bytes(text.encode())
        return tutee.read(tmp_path / name, **selection)

    return read


def test_a_clean_table_needs_no_flags(read_text):
    data = read_text(CLEAN)
    assert data.observations.tolist() == [[0.5, 1200.25, 1], [0.75, -1.5, 0], [0.125, 2.5, 1], [0.25, 3.5, 0]]
    assert data.observation_space.parts[2].labels == ("blue", "red")
    assert (data.returns.tolist(), data.terminated.tolist(), data.truncated.tolist()) == (
        [2.5, 2],
        [0, 1, 0, 0],
        [0, 0, 0, 1],
    )


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
AS_SAVED = {
    "semicolons and decimal commas": EUROPEAN,
    "quoted decimal commas": "\n".join('"' + line.replace(";", '","') + '"' for line in EUROPEAN.splitlines()),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "aligned, as np.savetxt heads it": "# " + CLEAN.replace(",", "   "),
    "a title as wide as the table": "Robot,UR5,rate,500,by,me,at,lab\n" + CLEAN,
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Trial 7, second day\n\n" + CLEAN,
    "padded title": "Trial 7,,,,,,,\nExported,2024,,,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "blank rows": "\n" + CLEAN.replace("true\n", "true\n\n   \n,,,,,,,\n") + "\n\n",
    "upper case": CLEAN.upper(),
    "one label in another case": CLEAN.replace("red", "Red ", 1),
    "space after separators": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "typographic minus": CLEAN.replace("-", "−"),
    "yes and no": CLEAN.replace("true", "Yes").replace("false", "no"),
    "interleaved": "\n".join([HEADER, *(ROWS[index] for index in (2, 1, 3, 0))]),
    "everything": "\ufeffMessung\r\n\r\n" + EUROPEAN.title().replace("\n", "\r\n\r\n"),
}


@pytest.mark.parametrize("variant", AS_SAVED)
def test_a_table_as_people_save_it_reads_the_same(read_text, variant):
    assert_same_dataset(read_text(AS_SAVED[variant], "Other.CSV"), read_text(CLEAN))


@pytest.mark.parametrize(
    "suffix",
    [".parquet", ".jsonl", ".json", ".tsv", ".JSON", "frame", "polars", "indexed", "list", "dict", "records", "zipped"],
)
def test_every_table_format_reads_the_same(read_text, tmp_path, suffix):
    clean, frame, path = read_text(CLEAN), pd.read_csv(tmp_path / "log.csv"), tmp_path / f"log{suffix}"
    sources = {
        ".parquet": lambda: frame.astype({"obs_light": "category"}).to_parquet(path),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".json": lambda: frame.to_json(path, orient="records", indent=2),
        ".tsv": lambda: frame.to_csv(path, sep="\t"),
        "frame": lambda: frame,
        "polars": lambda: polars.read_csv(tmp_path / "log.csv").cast({"obs_light": polars.Categorical}),
        "indexed": lambda: frame.set_index(["episode", "step"]),
        ".JSON": lambda: frame.to_json(path),
        **{orient: partial(frame.to_dict, orient) for orient in ("list", "dict", "records")},
        "zipped": lambda: dict(zip(frame, zip(*frame.to_numpy(), strict=True), strict=True)),
    }
    made = sources[suffix]()
    assert_same_dataset(tutee.read(path if made is None else made), clean)


@given(st.permutations(range(12)))
def test_row_order_does_not_matter_with_episode_and_step(order):
    rows = np.arange(12)
    frame = pd.DataFrame(
        {"episode": [f"run {n}" for n in rows // 4 * 5], "t": rows % 4, "obs": rows * 1.0, "action": rows % 2}
    )
    assert tutee.read(frame.iloc[list(order)]).observations.ravel().tolist() == rows.tolist()


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet", "to_json"])
def test_cells_may_hold_vectors(tmp_path, writer):
    seen = np.arange(6).reshape(3, 2) / 4
    frame, path = pd.DataFrame({"observation": list(seen), "action": [0, 1, 0]}), tmp_path / f"log.{writer[3:]}"
    getattr(frame, writer)(path, **({"orient": "records", "lines": True} if writer == "to_json" else {}))
    for source in (path, frame):
        np.testing.assert_array_equal(tutee.read(source).observations, seen)


def test_numbered_columns_go_by_number_and_named_ones_by_place(read_text):
    data = read_text(
        "obs_10,obs_2,obs_z,obs_a,next_obs_a,next_obs_z,next_obs_2,next_obs_10,action\n1,2,3,4,8,7,6,5,0.5"
    )
    assert (data.observations.tolist(), data.next_observations.tolist()) == ([[2, 1, 3, 4]], [[6, 5, 7, 8]])


def test_options_take_names_and_globs(read_text):
    text = "Joint 1,Joint 2,force[0],Torque,score,lap\n1,2,3,0.5,1,a\n4,5,6,0.7,2,b\n"
    data = read_text(text, obs="force[0], joint*", action="torque", reward="score", episode="lap")
    assert (data.observations[0].tolist(), data.returns.tolist()) == ([3, 1, 2], [1, 2])
    assert read_text(text, obs="*", action="Torque", reward="score", episode="lap").observation_shape == (3,)
    with pytest.raises(tutee.InputError, match=r"(?s)Joint 1, Joint 2, force.*--obs and --action"):
        read_text(text)
    with pytest.raises(tutee.InputError, match=r"no action column 'grip'.*Torque"):
        read_text(text, obs="joint*", action="grip")


def test_a_table_without_a_header_has_numbered_columns(read_text):
    assert read_text("0.5,1.5,1\n0.7,2.5,0\n", obs="column_0,column_1", action="column_2").actions.tolist() == [
        [1],
        [0],
    ]


@pytest.mark.parametrize("cell", ["1e300", "NaN", "inf", "", "n/a", "#DIV/0!", '"1,234.5"', "(3)", "3.5 m"])
def test_a_bad_cell_is_named(read_text, cell):
    with pytest.raises(tutee.InputError, match=r"log.csv, episode 1, row 2 \(line 4\), column obs_1"):
        read_text(CLEAN.replace("2.5", cell))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN + "1,2,3\n", "line 6 has 3 cells where the header has 8"),
        (CLEAN + ROWS[0], "step 0 of episode 0 appears twice"),
        (CLEAN.replace("obs_1", "obs_0"), "several columns named 'obs_0'"),
        (CLEAN.replace("true", "2").replace("false", "0"), "column done: a flag must be"),
        (EUROPEAN.replace("1200,25", "1.200,25"), "'1.200,25' is not a plain number"),
        ('obs,action\n"1,234",0.5\n"2,345",0.7\n', "'1,234' is not a plain number"),
        ("obs,action\n12%,0.5\n14%,0.7\n", "'12%' is not a plain number"),
        ("obs,action\n" + "".join(f"id{n}x,1\n" for n in range(200)), "200 different texts"),
    ],
)
def test_an_unusable_table_is_explained(read_text, text, message):
    with pytest.raises(tutee.InputError, match=message):
        read_text(text)


def test_other_encodings_are_refused(tmp_path):
    (tmp_path / "log.csv").write_text(CLEAN, "utf-16")
    with pytest.raises(tutee.InputError, match="Save it as UTF-8"):
        tutee.read(tmp_path / "log.csv")


def test_a_bad_json_line_is_named(read_text):
    good = json.dumps({"obs": {"x": 1.5, "y": [1, 2]}, "action": 1})
    assert read_text(f"{good}\n\n{good}", "log.jsonl").observation_space.keys == ("x", "y")
    with pytest.raises(tutee.InputError, match="line 2 is not valid JSON"):
        read_text(f"{good}\n{good[:-3]}", "log.jsonl")
    with pytest.raises(tutee.InputError, match=r"row 1, column obs\.y: it holds 1 values"):
        read_text("\n".join([good, good.replace("[1, 2]", "[1]"), good]), "log.jsonl")


def test_files_in_a_folder_share_their_categories(tmp_path):
    for name, text in {
        "10.csv": "action,obs_x,obs_y\nleft,5,6",
        "2.csv": "obs_x,obs_y,action\n1,2,stop\n3.5,4,Left",
    }.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "notes.txt").write_text("two sessions")
    data = tutee.read(tmp_path)
    assert_same_dataset(data, tutee.read([tmp_path / "2.csv", tmp_path / "10.csv"]))
    assert (data.observations.tolist(), data.actions.ravel().tolist()) == ([[1, 2], [3.5, 4], [5, 6]], [1, 0, 0])
    assert data.lengths.tolist() == [2, 1]
    (tmp_path / "11.csv").write_text("obs_x,obs_z,action\n1,2,stop")
    with pytest.raises(tutee.InputError, match=r"11\.csv has the observation columns obs_x, obs_z"):
        tutee.read(tmp_path)


def test_image_paths_are_read_as_images(read_text, tmp_path):
    Image.new("RGB", (20, 16), (9, 0, 0)).save(tmp_path / "a.png")
    data = read_text("camera,speed,action\na.png,1,0\na.png,2,1", obs="camera,speed", shrink=2)
    assert data.observation_space.parts[0].shape == (8, 10, 3) and data.observations[1, [0, 1, -1]].tolist() == [
        9,
        0,
        2,
    ]
    with pytest.raises(tutee.InputError, match=r"row 1 .*column camera: its image cannot be read"):
        read_text("camera,action\na.png,0\nb.png,1", obs="camera")
