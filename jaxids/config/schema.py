"""What a config can say."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from jaxids.config.components import Spec
from jaxids.core.settings import Count, NonNegative, Positive
from jaxids.data.encoder import Categories, Scaling

Fraction = Annotated[float, Meta(gt=0, lt=1)]
Settings = dict[str, Any]
TrainOn = Literal["all", "normal"]
ClassWeight = Literal["balanced", "square-root"] | dict[str, Annotated[float, Meta(gt=0, le=1e12)]]


class Data(Struct, frozen=True):
    categories: Categories = "codes"
    scaling: Scaling = "log"
    drop: tuple[str, ...] = ()  # columns that are no features here
    identifiers: tuple[str, ...] = ()  # identifier columns that are features here
    behaviour: bool = False  # add counts of what each flow's hosts have been doing as features
    balance: Count | None = None  # train on as many normal rows as attacks, at most this many each
    holdout: Fraction = 0.2  # the share of rows tested on when no test rows are given
    train_on: TrainOn = "all"  # with "normal", nothing is fitted on an attack


class TrainingSettings(Struct, frozen=True):
    loss: str = "mse"  # a key of `LOSSES`, or a Python function
    batch: Count | None = None  # rows; all of them if unset
    evaluations: Count = 20_000
    epochs: Count | None = None  # passes over the rows; if set, it decides the budget instead
    patience: Count | None = None  # stop after this many evaluations without gain
    class_weight: ClassWeight | None = None  # a rule, or a weight for each class by name
    gamma: NonNegative = 2.0  # of the focal loss


class Finetune(Struct, frozen=True):
    """A second optimizer, which starts where the first ended."""

    optimizer: Spec
    evaluations: Count = 1_000
    batch: Count | None = None


class StructureSettings(Struct, frozen=True):
    """The search for hidden nodes. The config's own optimizer trains under each mask."""

    optimizer: Spec = field(default_factory=lambda: {"name": "chicken_swarm", "birds": 10})
    steps: Count = 3
    evaluations: Count = 2_000  # for each mask
    beta: NonNegative = 0.01
    validation: Fraction = 0.2


class Sequences(Struct, frozen=True):
    """Judge each flow together with its host's flows just before it."""

    host: str
    time: str
    window: Annotated[int, Meta(ge=1, le=1024)] = 8


class Adversarial(Struct, frozen=True):
    """Train again each round, with copies of attacks disguised against the last detector."""

    add: dict[str, NonNegative]  # column -> the most that an attacker may add
    rounds: Annotated[int, Meta(ge=1, le=100)] = 2
    rows: Count = 10_000  # attacks disguised in each round
    optimizer: Spec = field(default_factory=lambda: {"name": "bee_colony"})
    evaluations: Count = 100  # for each of them


class JointSettings(Struct, frozen=True):
    """Trees joined with novelty. The config's model then tells normal rows from forged ones."""

    trees: Annotated[int, Meta(ge=1, le=20_000)] = 160
    rate: Positive = 0.2  # of the boosting
    ramps: Annotated[int, Meta(ge=1, le=256)] = 4  # at most, for each number
    mixtures: Annotated[int, Meta(ge=1, le=16)] = 3
    components: Annotated[int, Meta(ge=1, le=4096)] = 48  # of each mixture
    least_variance: Positive = 0.002
    prototypes: Annotated[int, Meta(ge=1, le=4096)] = 128  # only where no attack is trained on
    swapped: Fraction = 0.2  # the mean share of a forged row's columns that are another row's


class Config(Struct, frozen=True):
    model: Spec | None = None
    optimizer: Spec | None = None
    scorer: Spec | None = None  # if unset, "joint" with a [joint] table and else "network"
    name: str = "custom"
    description: str = ""
    classes: Literal["binary", "families"] = "binary"
    data: Data = Data()
    training: TrainingSettings = TrainingSettings()
    select: Spec | None = None
    structure: StructureSettings | None = None
    finetune: Finetune | None = None
    sequence: Sequences | None = None
    adversarial: Adversarial | None = None
    joint: JointSettings | None = None
    far: Fraction | None = None  # the false-alarm rate to set the threshold for
