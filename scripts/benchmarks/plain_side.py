"""`sbert_glove` and three more heads, as one would write it without tasklab. It encodes once.

python plain_side.py FOLDER GLOVE
"""

import gzip
import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from sentence_transformers import SentenceTransformer
from sklearn.model_selection import StratifiedKFold, train_test_split
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

FILES = ("SubtaskA/subtaskA_train_", "SubtaskA/subtaskA_dev_", "gold/subtaskA_")
folder, glove = map(Path, sys.argv[1:])
splits = [list(map(json.loads, (folder / f"{f}monolingual.jsonl").open())) for f in FILES]
texts = [row["text"] for split in splits for row in split]
labels = np.array([row["label"] for split in splits for row in split])
embedded = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(texts)
with gzip.open(glove, "rt") if glove.suffix == ".gz" else glove.open() as lines:
    vectors = {word: np.array(rest, np.float32) for word, *rest in map(str.split, lines)}
words = [
    [w for w in re.findall(r"\w+|\S", text.lower()) if w in vectors] or ["the"] for text in texts
]


def features_for(train: np.ndarray) -> torch.Tensor:
    counts = Counter(word for row in train for word in words[row])
    total = counts.total()
    weighted = {w: v * 1e-3 / (1e-3 + counts[w] / total) for w, v in vectors.items()}
    means = np.array([np.mean([weighted[word] for word in text], axis=0) for text in words])
    common = np.linalg.svd(means[train], full_matrices=False)[2][0]
    joined = np.hstack([embedded, means - np.outer(means @ common, common)])
    return torch.tensor((joined - joined[train].mean(0)) / (joined[train].std(0) + 1e-9)).float()


class Mlp(pl.LightningModule):
    def __init__(self, inputs: int, layers: int) -> None:
        super().__init__()
        sizes = [inputs] + [256] * (layers - 1)
        hidden = (nn.Sequential(nn.Linear(n, 256), nn.ReLU(), nn.Dropout(0.2)) for n in sizes)
        self.network = nn.Sequential(*hidden, nn.Linear(256, 2))

    def training_step(self, batch: Any, _: int) -> torch.Tensor:
        return nn.functional.cross_entropy(self.network(batch[0]), batch[1])

    def validation_step(self, batch: Any, index: int) -> None:
        self.log("loss", self.training_step(batch, index))

    def configure_optimizers(self) -> Any:
        return torch.optim.AdamW(self.parameters())


def accuracy(features: torch.Tensor, train: np.ndarray, scored: np.ndarray, layers: int) -> float:
    parts = train_test_split(train, test_size=0.1, random_state=0)
    fitted, held = (TensorDataset(features[part], torch.tensor(labels[part])) for part in parts)
    model, stop = Mlp(features.shape[1], layers), pl.callbacks.EarlyStopping("loss", patience=5)
    quiet: dict[str, Any] = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar"), False
    )
    trainer = pl.Trainer(max_epochs=100, callbacks=[stop], **quiet)
    trainer.fit(model, DataLoader(fitted, 64, shuffle=True), DataLoader(held, 64))
    return float(
        (model.eval().network(features[scored]).argmax(1).numpy() == labels[scored]).mean()
    )


rows = np.arange(len(splits[0]))
folds = [*StratifiedKFold(shuffle=True, random_state=0).split(rows, labels[rows])]
fits = [(features_for(t), t, s) for t, s in [*folds, (rows, np.arange(len(rows), len(texts)))]]
scores = [[accuracy(*fit, layers) for fit in fits] for layers in (1, 2, 3, 4)]
Path("accuracy.json").write_text(json.dumps(np.mean(scores, axis=0)[:-1].mean()))
