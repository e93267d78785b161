import csv
import runpy
from types import SimpleNamespace

import numpy as np
import pytest

from lipwire import parts
from lipwire.model.file import load_model
from lipwire_export.expressions.footage import read_shapes
from support import ROOT, data_set, lipwire


@pytest.fixture(scope="package")
def face_parts():
    if not (parts.is_present(parts.Part.FACE_DETECTOR) and parts.is_present(parts.Part.FACE_MESH)):
        pytest.skip("needs the face parts; run `lipwire parts`")
    return parts.face_parts()


@pytest.fixture(scope="package")
def talking():
    """Sentences that are not among the bundled ones."""
    grid = data_set("grid")
    with (grid / "manifest.csv").open() as manifest:
        return [grid / row["path"] for row in csv.DictReader(manifest) if row["split"] == "train"][299::64]


@pytest.fixture(scope="package")
def warp():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/warp_faces.py")))


@pytest.fixture(scope="package")
def puppet(warp, talking, face_parts):
    return warp.Puppet(talking[0])


@pytest.fixture(scope="package")
def takes(tmp_path_factory, warp, puppet):
    folder = tmp_path_factory.mktemp("takes")
    warp.write_takes(puppet, folder, 4, np.random.default_rng(0))
    return folder


@pytest.fixture(scope="package")
def model_file(takes):
    trained = lipwire(
        "train",
        takes / "manifest.csv",
        "--commands",
        takes / "commands.toml",
        "-o",
        takes / "run",
        "--jobs",
        1,
    )
    assert trained.returncode == 0, trained.stderr
    assert lipwire("export", takes / "run", "-o", takes / "model.lwm").returncode == 0
    return takes / "model.lwm"


@pytest.fixture(scope="package")
def model(model_file):
    return load_model(model_file)


@pytest.fixture(scope="package")
def smiles(takes, face_parts):
    return read_shapes(sorted(takes.glob("smile*.mp4")), face_parts)
