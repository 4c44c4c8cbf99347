"""Sentences in real languages, for tests in which the language matters."""

import random

_SLOTS = {
    "en": (
        "My sister|The old baker|Our teacher|A tired driver|His neighbour|The young doctor",
        "found|painted|forgot|carried|mended|dropped|bought|cleaned",
        "a broken chair|two red apples|the garden gate|her wet coat|some cold soup|the last letter",
        "after lunch|near the river|on Monday|in the rain|for a friend|by mistake|before school",
    ),
    "de": (
        "Meine Schwester|Der alte Bäcker|Unsere Lehrerin|Ein müder Fahrer|Sein Nachbar",
        "fand|bemalte|vergaß|trug|reparierte|kaufte|putzte",
        "einen kaputten Stuhl|zwei rote Äpfel|das Gartentor|den nassen Mantel|den letzten Brief",
        "nach dem Essen|am Fluss|am Montag|im Regen|für einen Freund|aus Versehen|vor der Schule",
    ),
    "ru": (
        "Мой брат|Старый пекарь|Наш учитель|Усталый водитель|Его сосед",
        "нашёл|покрасил|забыл|принёс|починил|купил|вымыл",
        "сломанный стул|два красных яблока|садовую калитку|мокрое пальто|последнее письмо",
        "после обеда|возле реки|в понедельник|под дождём|для друга|по ошибке|перед школой",
    ),
}


def prose(seed, language="en", sentences=8, machine=False):
    """A machine favours the first choices of each slot, and a human the last."""
    generator, slots = random.Random(seed), [slot.split("|") for slot in _SLOTS[language]]

    def pick(choices):
        weights = [1 + position for position in range(len(choices))]
        return generator.choices(choices, weights[::-1] if machine else weights)[0]

    return " ".join(" ".join(map(pick, slots)) + "." for _ in range(sentences))


def prose_rows(count, start=0, **options):
    return [
        {"id": n, "text": prose(n, machine=bool(n % 2), **options), "label": n % 2}
        for n in range(start, start + count)
    ]
