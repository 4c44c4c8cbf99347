"""From labels as people write them to a task's own, with human at 0. A doubt is a question."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tasklab.data.names import (
    HUMAN_NAMES,
    MACHINE_NAMES,
    NO,
    YES,
    Key,
    as_integer,
    in_order,
    label_key,
    may_flag_humans,
    may_name_a_person,
    yes_means_machine,
)
from tasklab.data.reader import RowFile
from tasklab.data.rows import Claim, Row
from tasklab.data.task import BINARY, BOUNDARY, HUMAN, Task, opening_group
from tasklab.errors import UserError, require
from tasklab.util.console import printable, say

MAX_CLASSES = 100
USUAL_CLASSES = 6
"""Up to this many numbers are taken for classes, as subtask B's six are."""
_LISTED = 12
_NAME_THE_HUMAN = "Name the human one (dataset.human=LABEL, or --human LABEL)"
# The user may give these although no row has them, to say that all rows are machines'.
_NO_HUMAN: set[Key] = {0, 1, "human"}

Human = str | int | Sequence[str | int] | None
"""The human label as the user gave it. Several are a list, or have commas between them."""


@dataclass(frozen=True)
class Labelled:
    """A file's rows, with the labels of `task`. A row that has none keeps None."""

    file: RowFile
    task: Task
    positions: Mapping[Key, int]
    """What each of the file's labels is read as. Empty if it has none."""

    def pieces(self) -> Iterator[list[Row]]:
        return ([self._encoded(row) for row in piece] for piece in self.file.pieces())

    @cached_property
    def rows(self) -> list[Row]:
        return [self._encoded(row) for row in self.file.rows]

    @property
    def label_map(self) -> dict[str, int]:
        """For a record. Empty where each label is simply its class's number."""
        is_plain = all(key == position for key, position in self.positions.items())
        return {} if is_plain else {str(key): self.positions[key] for key in self._ordered()}

    @property
    def reading(self) -> str:
        """How the labels were read, in words."""
        if not self.positions or self.task == BOUNDARY:
            return self.task.describe_labels() if self.positions else "none"
        keys, file = self._ordered(), self.file
        parts = [f"{key} is {self.task.classes[self.positions[key]]}" for key in keys[:_LISTED]]
        origin = "" if file.label_column in ("label", None) else f"by {file.label_column}, "
        layout = f" ({file.layout.name}'s layout)" if file.layout and file.layout.name else ""
        return origin + ", ".join(parts) + (", and so on" if len(keys) > _LISTED else "") + layout

    def say_reading(self) -> None:
        if self.positions:
            say(printable(f"Labels of {self.file.name}: {self.reading}."))

    def _ordered(self) -> list[Key]:
        return sorted(in_order(self.positions), key=self.positions.__getitem__)

    def _encoded(self, row: Row) -> Row:
        label = None if row.label is None else self.positions.get(label_key(row.label))
        if self.task != BOUNDARY:
            return row if label is row.label else replace(row, label=label)
        words = BOUNDARY.highest_label(row.text)
        # A benchmark's own rows are scored as its makers score them, and never refused.
        if row.text and (label or 0) > words and not self.file.layout:
            raise _no_position(row, f"from 0 to {words}")
        return replace(row, label=label, group=row.group or opening_group(row.text) or None)


def read_labels(
    files: Sequence[RowFile],
    task: Task | None = None,
    human: Human = None,
    *,
    binary: bool = False,
    optional: bool = False,
    trained_as: Mapping[str, int] | None = None,
    beside: Sequence[RowFile] = (),
) -> list[Labelled]:
    """Each file is read on its own terms. Without a `task`, the first one's labels make it.

    With `binary`, every label but the human one is a machine's. With `optional`, any row may
    lack a label; otherwise only whole files may. `trained_as` is a detector's `label_map`.
    `beside` are the command's other files, for which `human` may be meant.
    """
    asked = _asked(human, files)
    labelled = [file for file in files if _has_labels(file, asked, optional=optional)]
    for file in labelled if not optional else ():
        require_labels(file)
    if task == BOUNDARY:
        return [Labelled(file, task, _word_positions(file)) for file in files]
    for file in labelled:
        _check_classes(file, asked, binary=binary)
    humans = {file: _human_labels(file, asked, trained_as or {}) for file in labelled}
    elsewhere = _NO_HUMAN.union(*(file.keys for file in beside))
    _require_used(asked - elsewhere.difference(*(file.keys for file in labelled)), humans)
    known: dict[Key, int] = {}
    if task is None and not binary and labelled:
        task, known = _classes_of(humans)
    task = BINARY if binary or task is None else task
    positions: dict[RowFile, dict[Key, int]] = {}
    for file, own in humans.items():
        # After a file that shows the human label, one other label alone is not in doubt.
        is_lone = len(file.keys) == 1 and (positions or (asked and beside))
        is_shown = file.keys & own or asked & {*own, "human"} or is_lone
        if not (asked & file.keys or file.layout):
            _require_plain(file, own, {*map(label_key, task.classes), *known}, bool(is_shown))
        positions[file] = _positions(file, task, own, known, binary=binary)
    return [Labelled(file, task, positions.get(file, {})) for file in files]


def _has_labels(file: RowFile, asked: Collection[Key] = (), *, optional: bool = True) -> bool:
    """Where labels are optional, folders are labels only if they are named for the two sides."""
    if file.are_documents and optional and not file.keys & {*HUMAN_NAMES, *asked}:
        return bool(file.keys) and file.keys <= MACHINE_NAMES
    return bool(file.keys)


def require_labels(file: RowFile) -> None:
    require(
        file.keys,
        f"{file.name} has no labels. Add a `label` column, or name yours "
        "(dataset.columns.label=NAME, or --column label=NAME). `predict` needs none, and nor does "
        "`audit --all-human`.",
    )
    if row := next((row for row in file.examples if row.label is None), None):
        raise UserError(
            f"{row.where}: the row has no label, though others have. Label it, or remove it."
        )


def are_word_positions(keys: Collection[Key]) -> bool | None:
    """Whether these labels are subtask C's. None if they might as well be classes."""
    numbers = [key for key in keys if isinstance(key, int)]
    if len(numbers) < len(keys) or max(numbers, default=0) < USUAL_CLASSES:
        return False
    # Classes are numbered without gaps; positions of words are scattered.
    are_scattered = max(numbers) >= MAX_CLASSES or 2 * len(numbers) <= max(numbers)
    return True if are_scattered and len(numbers) > USUAL_CLASSES else None


def names_classes(file: RowFile, task: Task, trained_as: Mapping[str, int]) -> bool:
    """Whether a file's labels are the generators that a detector tells apart."""
    if file.keys <= {0, 1, *HUMAN_NAMES, *MACHINE_NAMES}:
        return False
    if file.keys == (learnt := set(map(label_key, trained_as))):
        return True
    classes = {*map(label_key, task.classes), *HUMAN_NAMES, *learnt}
    if all(isinstance(key, str) for key in file.keys):
        return file.keys <= classes
    if all(row.model for row in file.examples):
        return {label_key(row.model) for row in file.examples} <= classes
    return file.keys <= set(range(len(task.classes)))


def as_human(file: RowFile) -> Labelled:
    """For a file that the user says is all by people. Folders may then be named in any way."""
    keys = file.keys if _has_labels(file) else set()
    require(len(keys) < 2, f"--all-human, but {file.name} has several labels. Leave it out.")
    is_denied = (
        any(isinstance(key, str) and not may_name_a_person(key) for key in keys)
        or _claimed_by_machines(file)
        or _names_a_generator(file)
    )
    require(
        not is_denied,
        f"--all-human, but {file.name} may name a machine in its labels or its `model`. Leave "
        "the option out, and the file is read as it says.",
    )
    rows = [replace(row, label="human") for row in file.rows]
    return Labelled(replace(file.holding(rows), label_column="--all-human"), BINARY, {"human": 0})


def _asked(human: Human, files: Sequence[RowFile]) -> set[Key]:
    if human is None:
        return set()
    if isinstance(human, str) and not any(label_key(human) in file.keys for file in files):
        human = human.split(",")
    return set(map(label_key, [human] if isinstance(human, str | int) else human))


def _word_positions(file: RowFile) -> dict[Key, int]:
    for row in file.examples:
        key = label_key(row.label)
        if row.label is not None and not (isinstance(key, int) and 0 <= key < 2**31):
            raise _no_position(row, "a whole number from 0")
    return {key: int(key) for key in file.keys}


def _no_position(row: Row, bounds: str) -> UserError:
    return UserError(
        f"{row.where}: the label {row.label!r} is not the position of a word, {bounds}. It counts "
        "the parts of the text between single spaces."
    )


def _check_classes(file: RowFile, asked: set[Key], *, binary: bool) -> None:
    require(
        asked or not are_word_positions(file.keys),
        f"{file.name}: the labels look like subtask C's positions of words, and not like classes "
        "of whole texts. To learn positions, add dataset.boundary=true. If they are classes, name "
        "the human one (dataset.human=LABEL, or --human LABEL).",
    )
    require(
        binary or len(file.keys) <= MAX_CLASSES,
        f"{file.name} has {len(file.keys):,} different labels, and the limit is {MAX_CLASSES} "
        "classes. Is the right column read as the label?",
    )
    are_numbers = 2 * sum(isinstance(key, int) for key in file.keys) > len(file.keys)
    for row in file.examples:
        if isinstance(row.label, float | list) and as_integer(row.label) is None:
            raise UserError(f"{row.where}: {row.label!r} is not a label: use a name or an integer.")
    for row in (row for row in file.examples if row.label is not None):
        key = label_key(row.label)
        require(
            isinstance(key, int) == are_numbers,
            f"{row.where}: the label {row.label!r} does not fit the others: numbers and names are "
            "mixed. Use one or the other throughout.",
        )
        require(
            asked or not (isinstance(key, int) and key < 0),
            f"{row.where}: the label {key} may mean a class or no label. Remove unlabelled rows. "
            f"Is it a class? {_NAME_THE_HUMAN}.",
        )


def _claims(file: RowFile) -> Iterator[tuple[Row, Claim]]:
    """Some corpora name a generator on human rows too, so `model` must set those rows apart."""
    named = {(label_key(row.label), label_key(row.model)) for row in file.examples if row.model}
    is_on_every_label = {label for label, _ in named} >= file.keys
    names_writers = file.layout or not is_on_every_label or any(m in HUMAN_NAMES for _, m in named)
    for row in (row for row in file.examples if row.label is not None):
        key = label_key(row.model)
        if row.model and names_writers and (key in HUMAN_NAMES or not may_name_a_person(key)):
            yield row, Claim("model", row.model, key not in HUMAN_NAMES)
        yield from ((row, claim) for claim in row.claims)


def _contradiction(file: RowFile, humans: set[Key]) -> str | None:
    for row, claim in _claims(file):
        if claim.is_machine == (label_key(row.label) in humans):
            side = "a human's" if claim.is_machine else "a machine's"
            return (
                f"{row.where}: the {claim.column} is {claim.value!r}, but the label {row.label!r} "
                f"is read as {side}. Correct the row, or remove the column that is wrong. Are the "
                f"labels numbered another way? {_NAME_THE_HUMAN}."
            )
    return None


def _human_labels(file: RowFile, asked: set[Key], trained_as: Mapping[str, int]) -> set[Key]:
    """The user's choice where it fits the file, or else what the file declares, or the default."""
    are_numbers = all(isinstance(key, int) for key in file.keys)
    column = file.label_column or ""
    defaults: list[set[Key]] = [set(HUMAN_NAMES)]
    if (means := yes_means_machine(column)) is not None and file.keys <= YES | NO:
        defaults = [set(NO if means else YES)]
    elif are_numbers:
        defaults = [{label} for label in (file.layout.human_labels if file.layout else [HUMAN])]
    fits = asked & file.keys or (are_numbers and any(isinstance(key, int) for key in asked))
    candidates = [asked | HUMAN_NAMES, *defaults] if fits else defaults
    humans = next((keys for keys in candidates if not _contradiction(file, keys)), None)
    if humans is None:
        raise UserError(_contradiction(file, candidates[0]))
    is_confirmed = file.layout or any(_claims(file))
    if are_numbers and not fits and not is_confirmed:
        learnt = [label for label, position in trained_as.items() if position == HUMAN]
        doubts = {
            f"the detector was trained on labels in which {', '.join(learnt)} is human": any(
                as_integer(label) for label in learnt
            ),
            f"the column is called {column}": may_flag_humans(column),
            "the rows name a model": file.keys <= humans and _names_a_generator(file),
        }
        for doubt in (doubt for doubt, holds in doubts.items() if holds):
            raise UserError(f"{file.name}: 0 may not mean human, since {doubt}. {_NAME_THE_HUMAN}.")
    return humans


def _require_used(asked: set[Key], humans: Mapping[RowFile, set[Key]]) -> None:
    for key in in_order(asked):
        if humans and not any(key in own and key in file.keys for file, own in humans.items()):
            file = next((file for file in humans if key in file.keys), next(iter(humans)))
            raise UserError(
                f"{file.name} itself shows that {key} is not its human label. Leave out "
                "dataset.human, or --human."
                if key in file.keys
                else f"No row has the human label {key!r}. {file.name} has {_listed(file.keys)}."
            )


def _classes_of(humans: Mapping[RowFile, set[Key]]) -> tuple[Task, dict[Key, int]]:
    """The first file's classes. Those that only others have come last, and change nothing."""
    train = next(iter(humans))
    machines = in_order(train.keys - humans[train])
    if not train.keys & humans[train]:
        return BINARY, {}
    if train.labels_are_models or len(machines) <= 1 or MACHINE_NAMES.issuperset(machines):
        return BINARY, dict.fromkeys(machines, 1)
    spelt: dict[Key, str] = {}
    for file, own in humans.items():
        keys = file.keys - own
        require(
            (own == humans[train] or isinstance(machines[0], str))
            and not keys & (MACHINE_NAMES - set(machines))
            and all(type(key) is type(machines[0]) for key in keys),
            f"The labels of {file.name} do not name generators as those of {train.name} do. To "
            "tell only human from machine, add dataset.binary=true, or --binary.",
        )
        for row in file.examples:
            if label_key(row.label) in keys:
                spelt.setdefault(label_key(row.label), str(row.label).strip())
    numbers = [key for key in spelt if isinstance(key, int) and 0 < key < MAX_CLASSES]
    if HUMAN in humans[train] and set(numbers) >= set(machines):
        # Predictions then carry the user's own numbers.
        models, names = _models_by_label(train), ["human"]
        for number in range(1, max(numbers) + 1):
            is_own = number in models and models[number] not in names
            names.append(models[number] if is_own else f"class {number}")
        return Task(tuple(names)), {number: number for number in numbers}
    ordered = [*machines, *in_order(spelt.keys() - set(machines))]
    task = Task(("human", *(spelt[key] for key in ordered)))
    return task, {key: position for position, key in enumerate(ordered, 1)}


def _models_by_label(file: RowFile) -> dict[Key, str]:
    """For each label whose rows all name one model."""
    models = {
        key: {r.model for r in file.examples if label_key(r.label) == key} for key in file.keys
    }
    return {key: model for key, (model, *others) in models.items() if model and not others}


def _claimed_by_machines(file: RowFile) -> set[Key]:
    """The labels of which the file itself says that they are a machine's."""
    return {label_key(row.label) for row, claim in _claims(file) if claim.is_machine}


def _names_a_generator(file: RowFile) -> bool:
    return any(row.model and not may_name_a_person(label_key(row.model)) for row in file.examples)


def _require_plain(file: RowFile, humans: set[Key], classes: set[Key], is_shown: bool) -> None:
    """Ask, unless every label that is not the human one is plainly a machine's."""
    others = file.keys - humans - _claimed_by_machines(file)
    require(
        is_shown or others <= {1, *MACHINE_NAMES, *classes},
        f"{file.name}: the labels ({_listed(file.keys)}) do not show which class is human. "
        f"{_NAME_THE_HUMAN}. If machines wrote every row, give `human`.",
    )
    require(
        not (doubtful := list(filter(may_name_a_person, others))),
        f"{file.name}: does {_listed(doubtful)} mean a person or a machine? Name every human "
        "label, with commas between them (dataset.human=[A,B], or --human A,B). Remove rows whose "
        "writer is not known.",
    )


def _positions(
    file: RowFile, task: Task, humans: set[Key], known: Mapping[Key, int], *, binary: bool
) -> dict[Key, int]:
    """`known` are the training file's labels, where the task was made from those."""
    by_name = {label_key(name): position for position, name in enumerate(task.classes)}
    positions: dict[Key, int] = {n: n for n in range(1, len(task.classes))} | by_name | dict(known)
    if task.is_binary:
        # A benchmark's numbers mean what it says, whatever the rows' models are.
        claimed = file.keys if file.labels_are_models else _claimed_by_machines(file)
        claimed = {key for key in claimed if known or isinstance(key, str)}
        plain = {*MACHINE_NAMES, *claimed, *((0, 1) if humans & {0, 1} else ())}
        positions |= dict.fromkeys(file.keys if binary else plain, 1)
    else:
        # Another file may number the same generators in another way.
        models = {key: label_key(model) for key, model in _models_by_label(file).items()}
        positions |= {
            key: by_name[model]
            for key, model in models.items()
            if model in by_name and isinstance(key, int)
        }
    for row in file.examples:
        if row.label is not None and label_key(row.label) not in positions.keys() | humans:
            raise UserError(
                f"{row.where}: unknown label {row.label!r}. The labels are: "
                f"{_listed(known) + ' and human' if known else task.describe_labels()}. Correct "
                "it, or count every label but human as machine (dataset.binary=true, or --binary)."
            )
    return {key: HUMAN if key in humans else positions[key] for key in file.keys}


def _listed(keys: Collection[Key]) -> str:
    return ", ".join(map(str, in_order(keys)[:_LISTED]))
