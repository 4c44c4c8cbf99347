"""Which labels of a file mean human. What the file itself says must agree."""

from collections.abc import Sequence

from tasklab.data.authorship import Witness
from tasklab.data.names import HUMAN_NAMES, Key, as_integer, label_key, names_a_machine
from tasklab.data.rows import Row, RowFile
from tasklab.data.task import HUMAN
from tasklab.errors import UserError, require

NAME_THE_HUMAN = "Name the human one (dataset.human=LABEL, or --human LABEL)."


def keys_of(file: RowFile) -> set[Key]:
    return {label_key(row.label) for row in file.rows if row.label is not None}


def in_order(keys: set[Key]) -> list[Key]:
    return sorted(keys, key=lambda key: (isinstance(key, str), key))


def said_machine(file: RowFile) -> list[bool | None]:
    """For each row, the first thing that the file says of its writer."""
    columns = zip(*(said.is_machine for said in file.witnesses), strict=True)
    answers = [next((answer for answer in row if answer is not None), None) for row in columns]
    return answers or [None] * len(file.rows)


def says_who_wrote(file: RowFile) -> bool:
    """By its labels, or else in another way for every row."""
    return file.is_labelled or None not in said_machine(file)


def forget_labels(file: RowFile) -> None:
    file.witnesses = []
    for row in file.rows:
        row.label = None


def forget_plain_folders(file: RowFile, human: object) -> None:
    """Where labels are optional, folders that are named after classes or years are none."""
    is_named = human is not None and label_key(human) in keys_of(file)
    if file.are_documents and not (file.witnesses or is_named):
        forget_labels(file)


def label_from_witnesses(file: RowFile) -> None:
    """Give a file without labels those that its other columns imply."""
    for row, is_machine in zip(file.rows, said_machine(file), strict=True):
        if is_machine is not None:
            row.label = "machine" if is_machine else "human"


def check_labels(file: RowFile, human: object) -> None:
    labelled = [row for row in file.rows if row.label is not None]
    for row in labelled:
        if isinstance(row.label, float | list) and as_integer(row.label) is None:
            raise UserError(f"{row.where}: {row.label!r} is not a label: use a name or an integer.")
    keys = [label_key(row.label) for row in labelled]
    are_numbers = 2 * sum(isinstance(key, int) for key in keys) > len(keys)
    for row, key in zip(labelled, keys, strict=True):
        if isinstance(key, int) != are_numbers:
            raise UserError(
                f"{row.where}: the label {row.label!r} does not fit the others: numbers and "
                "names are mixed. Use one or the other throughout."
            )
        if human is None and isinstance(key, int) and key < 0:
            raise UserError(
                f"{row.where}: the label {key} may mean a class or no label. Remove unlabelled "
                f"rows. Is it a class? {NAME_THE_HUMAN}"
            )


def human_labels(files: Sequence[RowFile], human: object) -> list[set[Key]]:
    """For each file, the labels that mean human. `human` holds for each file that it fits."""
    found = [_human_labels(file, human) for file in files]
    if human is not None and files:
        asked = label_key(human)
        pairs = zip(files, found, strict=True)
        # A file of machine texts alone has no row with the human label.
        if asked != HUMAN and not any(asked in humans & keys_of(f) for f, humans in pairs):
            if asked in keys_of(files[0]):
                require_agreement(files[0], {asked})
            raise UserError(f"No row has the human label {human!r}. {_listed(files[0])}")
        require({asked} in found or asked not in keys_of(files[0]), _unfit(files[0], asked))
    return found


def require_shown(file: RowFile, humans: set[Key]) -> None:
    """Without a human row, every label must plainly be a machine's."""
    keys = keys_of(file)
    pairs = zip(file.rows, said_machine(file), strict=True)
    unexplained = {
        label_key(row.label) for row, said in pairs if not said and row.label is not None
    }
    require(
        keys & humans or all(key == 1 or names_a_machine(key) for key in unexplained),
        f"{file.name}: the labels ({', '.join(map(str, in_order(keys)[:10]))}) do not show which "
        f"class is human. {NAME_THE_HUMAN}",
    )


def _listed(file: RowFile) -> str:
    return f"The labels of {file.name} are {', '.join(map(str, in_order(keys_of(file))[:10]))}."


def _unfit(file: RowFile, asked: Key) -> str:
    return (
        f"{file.name} itself shows that {asked} is not its human label. Leave out dataset.human, "
        "or --human."
    )


def _human_labels(file: RowFile, human: object) -> set[Key]:
    keys = keys_of(file)
    are_numbers = all(isinstance(key, int) for key in keys)
    candidates: list[set[Key]] = []
    if human is not None:
        asked = label_key(human)
        if asked in keys or (isinstance(asked, int) == are_numbers and not keys & HUMAN_NAMES):
            candidates.append({asked})
    candidates += [{label} for label in file.human_labels] if are_numbers else [set(HUMAN_NAMES)]
    if not any(keys & candidate for candidate in candidates):
        pairs = zip(file.rows, said_machine(file), strict=True)
        candidates.append({label_key(row.label) for row, said in pairs if said is False})
    agreeing = (humans for humans in candidates if not _contradiction(file, humans))
    if (humans := next(agreeing, None)) is None:
        require_agreement(file, humans := candidates[0])
    return humans


def _contradiction(file: RowFile, humans: set[Key]) -> tuple[Row, Witness, int] | None:
    for said in file.witnesses:
        for position, (row, is_machine) in enumerate(zip(file.rows, said.is_machine, strict=True)):
            if row.label is not None and is_machine == (label_key(row.label) in humans):
                return row, said, position
    return None


def require_agreement(file: RowFile, humans: set[Key]) -> None:
    if found := _contradiction(file, humans):
        row, said, position = found
        side = "a human's" if label_key(row.label) in humans else "a machine's"
        raise UserError(
            f"{row.where}: the {said.column} is {said.values[position]!r}, but the label "
            f"{row.label!r} is read as {side}. Correct the row, or remove the column that is "
            f"wrong. Are the labels numbered another way? {NAME_THE_HUMAN}"
        )
