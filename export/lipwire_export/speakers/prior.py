"""The bundled voiceprint network and cohort, which enrolment copies into a model."""

from pathlib import Path

from lipwire.model.codec import decode
from lipwire.speakers.gallery import VoicePrior

BUNDLED_PRIOR = Path(__file__).parents[1] / "bundled" / "voice_prior.msgpack"


def load_prior() -> VoicePrior:
    return decode(BUNDLED_PRIOR.read_bytes(), VoicePrior)
