"""From labels as people write them to positions in a task's classes, with human at 0."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tasklab.data.reader import as_integer
from tasklab.data.rows import Row
from tasklab.data.task import BINARY, HUMAN, Task
from tasklab.errors import UserError, require

MAX_CLASSES = 100

_HUMAN_NAMES = {"human", "humans", "human written", "human text"}
_MACHINE_NAMES = {"machine", "machine generated", "machine text", "ai", "ai generated", "generated"}
_NAME_THE_HUMAN = "Name the human one (dataset.human=LABEL, or --human LABEL)."

_DECIMAL = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?")

Key = int | str


def label_key(label: object) -> Key:
    """What two spellings of one label share."""
    is_decimal = isinstance(label, str) and _DECIMAL.fullmatch(label.strip())
    number = as_integer(float(str(label)) if is_decimal else label)
    if number is not None:
        return number
    plain = unicodedata.normalize("NFKC", str(label)).casefold().strip().removesuffix(".")
    return " ".join(plain.replace("_", " ").replace("-", " ").split())


def in_one_spelling(names: Iterable[str]) -> list[str]:
    """Each name as it was first spelt."""
    first: dict[Key, str] = {}
    return [first.setdefault(label_key(name), name) for name in names]


def encode_labels(rows: Sequence[Row], task: Task) -> None:
    """Encode labels whose classes are known beforehand. They may be numbers or names."""
    positions: dict[Key, int] = dict.fromkeys(_HUMAN_NAMES, HUMAN)
    positions |= dict.fromkeys(_MACHINE_NAMES if task.is_binary else (), 1)
    for position, name in enumerate(task.classes):
        positions |= {label_key(name): position, position: position}
    known = ", ".join(f"{position} ({name})" for position, name in enumerate(task.classes))
    _apply(rows, positions, f"The labels are {known}.")


def apply_label_map(rows: Sequence[Row], label_map: Mapping[str, int]) -> None:
    """Encode labels as a run did."""
    positions = {label_key(label): position for label, position in label_map.items()}
    _apply(rows, positions, f"The run's labels are {', '.join(label_map)}.")


def discover_task(
    train: Sequence[Row], others: Sequence[Row], human: object = None, *, binary: bool = False
) -> Task:
    """Work out the classes from the labels, and encode the labels.

    Classes that only `others` have come last, so that they cannot change what is learnt.
    """
    labelled = [row for row in others if row.label is not None]
    spelled: dict[Key, str] = {}
    for row in (*train, *labelled):
        if isinstance(row.label, float | list) and as_integer(row.label) is None:
            raise UserError(f"{row.where}: {row.label!r} is not a label: use a name or an integer.")
        spelled.setdefault(label_key(row.label), str(row.label).strip())
    require(
        len(spelled) <= MAX_CLASSES,
        f"There are {len(spelled):,} different labels, and the limit is {MAX_CLASSES} classes. "
        "Is the right column read as the label?",
    )
    trained = sorted({label_key(row.label) for row in train}, key=_in_order)
    numbered = 2 * sum(isinstance(label_key(row.label), int) for row in train) > len(train)
    for row in (*train, *labelled):
        if isinstance(label_key(row.label), int) != numbered:
            raise UserError(
                f"{row.where}: the label {row.label!r} does not fit the others: numbers and "
                "names are mixed. Use one or the other throughout."
            )
        if human is None and isinstance(key := label_key(row.label), int) and key < 0:
            raise UserError(
                f"{row.where}: the label {key} may mean a class or no label. Remove unlabelled "
                f"rows. Is it a class? {_NAME_THE_HUMAN}"
            )
    humans = _human_keys(trained, human, train[0].where)
    machines = [key for key in trained if key not in humans]
    unseen = [key for key in sorted(spelled, key=_in_order) if key not in {*trained, *humans}]
    positions: dict[Key, int] = dict.fromkeys(humans, HUMAN)

    if binary or len(machines) <= 1 or _MACHINE_NAMES.issuperset(machines):
        takes_any = binary or not machines
        positions |= dict.fromkeys([*machines, *(unseen if takes_any else ())], 1)
        if not numbered and _MACHINE_NAMES.issuperset(machines):
            positions |= dict.fromkeys(_MACHINE_NAMES - humans, 1)
        task = BINARY
    elif numbered and humans == {HUMAN} and 0 < int(machines[0]) <= int(machines[-1]) < MAX_CLASSES:
        # Predictions then carry the user's own numbers.
        numbers = [key for key in spelled if isinstance(key, int) and 0 <= key < MAX_CLASSES]
        positions |= {number: number for number in numbers}
        task = Task(_class_names(train, max(numbers) + 1))
    else:
        positions |= {key: position for position, key in enumerate([*machines, *unseen], 1)}
        task = Task(("human", *(spelled[key] for key in [*machines, *unseen])))
    advice = (
        f"The training labels are {', '.join(spelled[key] for key in trained)}. Correct it, or "
        "count every label but human as machine (dataset.binary=true, or --binary)."
    )
    _apply([*train, *labelled], positions, advice)
    return task


def encode_sides(rows: Sequence[Row], human: str | None) -> None:
    """Encode labels as human or machine, in a file that may hold only one of the two."""
    keys = {label_key(row.label) for row in rows}
    # A file of machine texts alone has no row to show which label is the human one.
    if human in (None, "0") and (keys == {1} or keys <= _MACHINE_NAMES):
        encode_labels(rows, BINARY)
    else:
        discover_task(rows, [], human, binary=True)


def _in_order(key: Key) -> tuple[bool, Key]:
    return isinstance(key, str), key


def _human_keys(trained: list[Key], human: object, where: str) -> set[Key]:
    listed = ", ".join(map(str, trained[:10]))
    if human is not None:
        require(
            label_key(human) in trained,
            f"No training row has the human label {human!r}. The labels are {listed}.",
        )
        return {label_key(human)}
    if HUMAN in trained:
        return {HUMAN}
    require(
        _HUMAN_NAMES.intersection(trained),
        f"{where.rpartition(', ')[0] or where}: the labels ({listed}) do not show which class is "
        f"human. {_NAME_THE_HUMAN}",
    )
    return set(_HUMAN_NAMES)


def _class_names(train: Sequence[Row], count: int) -> tuple[str, ...]:
    """Name numbered classes after their generator, where each has exactly one of its own."""
    writers: dict[Key, set[str | None]] = defaultdict(set)
    for row in train:
        writers[label_key(row.label)].add(row.model)
    names = ["human"]
    for number in range(1, count):
        writer = next(iter(writers[number])) if len(writers[number]) == 1 else None
        names.append(writer if writer and writer not in names else f"class {number}")
    return tuple(names)


def _apply(rows: Sequence[Row], positions: dict[Key, int], advice: str) -> None:
    for row in rows:
        if row.label is None:
            continue
        if label_key(row.label) not in positions:
            raise UserError(f"{row.where}: unknown label {row.label!r}. {advice}")
        position = positions[label_key(row.label)]
        if position != HUMAN and row.model and label_key(row.model) in _HUMAN_NAMES:
            raise UserError(
                f"{row.where}: the model is {row.model!r}, but the label {row.label!r} is read as "
                f"a machine's. Correct the row. Are the labels numbered another way? "
                f"{_NAME_THE_HUMAN}"
            )
        row.label = position
