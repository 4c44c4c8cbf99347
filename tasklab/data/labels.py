"""From labels as people write them to positions in a task's classes, with human at 0."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from tasklab.data import sides
from tasklab.data.names import HUMAN_NAMES, MACHINE_NAMES, Key, label_key, names_a_machine
from tasklab.data.rows import Row, RowFile
from tasklab.data.task import BINARY, HUMAN, Task
from tasklab.errors import UserError, require
from tasklab.util.console import printable, say

MAX_CLASSES = 100
_LISTED = 12


def read_classes(files: Sequence[RowFile], human: object = None, *, binary: bool = False) -> Task:
    """Work out the classes from the first file, and encode the labels of all.

    Classes that only the others have come last, so that they cannot change what is learnt.
    """
    implied = [file for file in files if _implies_labels(file)]
    labelled = [file for file in files if file.is_labelled]
    require_labels(train := files[0])
    for file in labelled:
        require_labels(file)
        sides.check_labels(file, human)
    every = {key for file in labelled for key in sides.keys_of(file)}
    require(
        len(every) <= MAX_CLASSES,
        f"There are {len(every):,} different labels, and the limit is {MAX_CLASSES} classes. "
        "Is the right column read as the label?",
    )
    humans = sides.human_labels(labelled, human)
    sides.require_shown(train, humans[0])
    machines = sides.in_order(sides.keys_of(train) - humans[0])
    if binary or len(machines) <= 1 or MACHINE_NAMES.issuperset(machines):
        task = BINARY
        positions: dict[Key, int] = dict.fromkeys(every if binary or not machines else machines, 1)
    else:
        for file in implied:
            _label_by_generator(file)
        task, positions = _generator_classes(labelled, humans, machines)
    advice = (
        f"The training labels are {', '.join(map(str, sides.in_order(sides.keys_of(train))))}. "
        "Correct it, or count every label but human as machine (dataset.binary=true, or --binary)."
    )
    for file, own_humans in zip(labelled, humans, strict=True):
        if not own_humans & sides.keys_of(file) and not train.layout:
            own_humans = own_humans | _inherited(file, humans[0])
        known = positions | (_plain_machines(file, own_humans) if task.is_binary else {})
        _encode(file, known | dict.fromkeys(own_humans, HUMAN), task, advice, file in implied)
    return task


def read_sides(files: Sequence[RowFile], human: object = None) -> None:
    """Encode labels as human or machine. A file may hold one side alone, or rows with no label."""
    implied = [file for file in files if not file.is_labelled]
    for file in implied:
        sides.label_from_witnesses(file)
    labelled = [file for file in files if file.is_labelled]
    for file in labelled:
        sides.check_labels(file, human)
    for file, humans in zip(labelled, sides.human_labels(labelled, human), strict=True):
        sides.require_shown(file, humans)
        positions = dict.fromkeys(sides.keys_of(file), 1) | dict.fromkeys(humans, HUMAN)
        _encode(file, positions, BINARY, "", file in implied)


def read_known_classes(file: RowFile, task: Task) -> None:
    """Encode labels whose classes are known beforehand. They may be numbers or names."""
    is_implied = _implies_labels(file)
    if is_implied and not task.is_binary:
        _label_by_generator(file)
    positions: dict[Key, int] = dict.fromkeys(MACHINE_NAMES if task.is_binary else (), 1)
    for position, name in enumerate(task.classes):
        positions |= {label_key(name): position, position: position}
    (humans,) = sides.human_labels([file], None)
    if task.is_binary and HUMAN not in humans and all(isinstance(key, int) for key in humans):
        positions |= _plain_machines(file, humans)
    positions |= dict.fromkeys(HUMAN_NAMES | humans, HUMAN)
    known = ", ".join(f"{position} ({name})" for position, name in enumerate(task.classes))
    _encode(file, positions, task, f"The labels are {known}.", is_implied)


def read_as_mapped(file: RowFile, label_map: Mapping[str, int], task: Task) -> None:
    """Encode labels as a run did."""
    if is_implied := _implies_labels(file):
        label_map = {name: position for position, name in enumerate(task.classes)}
    positions = {label_key(label): position for label, position in label_map.items()}
    if not is_implied:
        sides.require_agreement(file, {key for key in positions if positions[key] == HUMAN})
    _encode(file, positions, task, f"The run's labels are {', '.join(label_map)}.", is_implied)


def require_labels(file: RowFile) -> None:
    require(
        file.is_labelled,
        f"{file.name} has no labels. Add a `label` column, or name yours "
        "(dataset.columns.label=NAME, or --column label=NAME).",
    )
    if row := next((row for row in file.rows if row.label is None), None):
        raise UserError(
            f"{row.where}: the row has no label, though others have. Label it, or remove it."
        )


def say_readings(files: Sequence[RowFile]) -> None:
    for file in files:
        if file.is_labelled:
            say(printable(f"Labels of {file.name}: {file.reading}."))


def _implies_labels(file: RowFile) -> bool:
    """Label a file that has no labels, if it says of every row who wrote it."""
    if file.is_labelled or None in sides.said_machine(file):
        return False
    sides.label_from_witnesses(file)
    return True


def _label_by_generator(file: RowFile) -> None:
    for row in file.rows:
        row.label = row.model or row.label


def _inherited(file: RowFile, of_train: set[Key]) -> set[Key]:
    """A file with no human label of its own may use the training file's, unless that is 1."""
    return set() if file.witnesses else of_train - {1}


def _plain_machines(file: RowFile, humans: set[Key]) -> dict[Key, int]:
    """The labels that mean machine in this file, whatever the training file calls that."""
    pairs = zip(file.rows, sides.said_machine(file), strict=True)
    said = {label_key(row.label) for row, is_machine in pairs if is_machine}
    named = {key for key in sides.keys_of(file) if names_a_machine(key)}
    return dict.fromkeys(said | named | ({0, 1} if humans & {0, 1} else set()), 1)


def _generator_classes(
    files: Sequence[RowFile], humans: Sequence[set[Key]], machines: list[Key]
) -> tuple[Task, dict[Key, int]]:
    train, spelled = files[0], dict[Key, str]()
    for file, its_human in zip(files, humans, strict=True):
        keys = sides.keys_of(file) - its_human - humans[0]
        require(
            file.human_labels == train.human_labels
            and not keys & (MACHINE_NAMES - set(machines))
            and all(type(key) is type(machines[0]) for key in keys),
            f"The labels of {file.name} do not name generators as those of {train.name} do. To "
            "tell only human from machine, add dataset.binary=true, or --binary.",
        )
        for row in file.rows:
            if label_key(row.label) in keys:
                spelled.setdefault(label_key(row.label), str(row.label).strip())
    numbers = [key for key in spelled if isinstance(key, int) and 0 < key < MAX_CLASSES]
    if humans[0] == {HUMAN} and set(numbers) >= set(machines):
        # Predictions then carry the user's own numbers.
        return Task(_class_names(train.rows, max(numbers) + 1)), {n: n for n in numbers}
    ordered = [*machines, *sides.in_order(spelled.keys() - set(machines))]
    task = Task(("human", *(spelled[key] for key in ordered)))
    return task, {key: position for position, key in enumerate(ordered, 1)}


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


def _encode(
    file: RowFile, positions: Mapping[Key, int], task: Task, advice: str, is_implied: bool
) -> None:
    used: dict[Key, int] = {}
    for row in file.rows:
        if row.label is not None:
            if (key := label_key(row.label)) not in positions:
                raise UserError(f"{row.where}: unknown label {row.label!r}. {advice}")
            row.label = used[key] = positions[key]
    ordered = sorted(sides.in_order(set(used)), key=used.__getitem__)
    if any(key != position for key, position in used.items()):
        file.label_map = {str(key): used[key] for key in ordered}
    if used:
        parts = [f"{key} is {task.classes[used[key]]}" for key in ordered[:_LISTED]]
        file.reading = ", ".join(parts) + (", and so on" if len(used) > _LISTED else "")
        if is_implied:
            file.reading = f"taken from {file.witnesses[0].title}"
        elif file.are_documents:
            file.reading = f"by folder, {file.reading}"
        if file.layout:
            file.reading += f" ({file.layout}'s layout)"
