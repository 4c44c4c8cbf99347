"""Write the built-in demo as files, to follow the tutorial without data of your own."""

from pathlib import Path

import pandas as pd

from tasklab.benchmarks.demo import Demo

COLUMNS = ["id", "text", "label", "model", "group"]
FUNCTION = '''def score(texts):
    """The share of words that repeat an earlier one."""
    return [1 - len(set(text.split())) / len(text.split()) for text in texts]
'''

splits = {name: rows.to_pandas()[COLUMNS] for name, rows in Demo("a").load().splits.items()}
pd.concat(splits.values()).drop(columns="id").to_csv("essays.csv", index=False)

Path("demo").mkdir(exist_ok=True)
for name, frame in splits.items():
    frame.to_csv(f"demo/{name}.csv", index=False)
# These two stand for a detector of your own, and for the scores of an outside service.
Path("demo/mine.py").write_text(FUNCTION)
test = splits["test"]
test[["id"]].assign(score=-test.text.str.count(",")).to_csv("demo/api.csv", index=False)
