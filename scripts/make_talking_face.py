"""Remake the talking that expressions are trained against: how a face's points move in 80 sentences.

    python scripts/make_talking_face.py GRID

They are train rows of one talker of the GRID corpus (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0).
"""

import sys
from pathlib import Path

from lipwire.files import write_atomically
from lipwire.model import codec
from lipwire.parts import face_parts
from lipwire.recordings.manifest import read_takes
from lipwire_export.expressions.footage import BUNDLED_TALK, from_first, read_shapes

SENTENCES = 80
LEAST_STEPS = 30

if __name__ == "__main__":
    takes = read_takes(Path(sys.argv[1]) / "manifest.csv", "train")
    paths = [take.path for take in takes[:: len(takes) // SENTENCES][:SENTENCES]]
    talk = [from_first(shapes) for shapes in read_shapes(paths, face_parts()) if len(shapes) >= LEAST_STEPS]
    write_atomically(BUNDLED_TALK, codec.encode(talk, quantise=True))
