"""Whose takes these are."""

import sys

from lipwire.errors import InputError
from lipwire.project import Project
from lipwire.recordings.manifest import has_takes, read_takes
from lipwire.text import quoted


def speaker_in(project: Project, name: str | None) -> str:
    """`name` as the manifest spells it, so that "Ana" and "ana" do not become two voices."""
    takes = read_takes(project.manifest, "train") if has_takes(project.manifest, "train") else []
    known = sorted({take.speaker for take in takes} - {""})
    if name:
        return next((one for one in known if one.casefold() == name.casefold()), name)
    if name is not None or len(known) != 1:
        so_far = f" So far: {', '.join(map(quoted, known[:20]))}." if known else ""
        raise InputError(f"who is speaking? Give --speaker NAME.{so_far}")
    print(f"lipwire: recording as {quoted(known[0])}; anyone else needs --speaker", file=sys.stderr)
    return known[0]
