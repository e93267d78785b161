"""Names of the training methods. The command line needs them before any numerical library is loaded."""

from enum import StrEnum


class Trainer(StrEnum):
    """How each word's likelihood is maximised."""

    EM = "em"
    EM_RESTARTS = "em-restarts"
    HSA = "hsa"
    HSA_PAPER = "hsa-paper"


class Refinement(StrEnum):
    """How the words are then trained against each other."""

    NONE = "none"
    MCE = "mce"
    MMI = "mmi"
    IMMI = "immi"


class LipFeatures(StrEnum):
    """What the lip models see."""

    DISCRIMINANT = "discriminant"  # 120 components over a quarter of a second, reduced by LDA
    PAPER = "paper"  # 12 components and their deltas
