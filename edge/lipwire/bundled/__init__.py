"""Files that ship in the package. The scripts folder remakes them."""

from pathlib import Path

BUILTIN_MODEL = Path(__file__).with_name("builtin.lwm")
DEMO_CLIP = Path(__file__).with_name("demo.wav")
