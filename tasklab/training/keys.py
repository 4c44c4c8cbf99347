"""The keys that every head trained by Lightning has, each waiting for that head's default."""

from functools import partial

from tasklab.util.settings import POSITIVE, number, setting, whole

LEARNING_RATE = partial(setting, meaning="AdamW's step size.", rule=POSITIVE)
WEIGHT_DECAY = partial(setting, 0.01, "AdamW's weight decay.", number(0))
BATCH_SIZE = partial(setting, meaning="Texts in a step.", rule=whole())
DROPOUT = partial(setting, meaning="The share of values dropped in training.", rule=number(0, 1))
VALIDATION_SHARE = partial(
    setting, meaning="Of the training rows, to choose the best epoch on.", rule=number(0.001, 1)
)
PATIENCE = partial(setting, meaning="Stop after this many epochs without gain.", rule=whole())
