"""Write the built-in demo as essays.csv, to follow the tutorial without a file of your own."""

import pandas as pd

from tasklab.benchmarks.demo import Demo

splits = Demo("a").load().splits.values()
frame = pd.DataFrame([row for split in splits for row in split])
frame[["text", "label", "model", "group"]].to_csv("essays.csv", index=False)
