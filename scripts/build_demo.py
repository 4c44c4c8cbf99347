"""Write the machine side of the demo: three models continue each article's first sentence.

python scripts/build_demo.py
"""

import json
from pathlib import Path

import torch
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer

from tasklab.data.news import Article, read_articles

MODELS = {
    "gpt2": "openai-community/gpt2",
    "distilgpt2": "distilbert/distilgpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
OUTPUT = Path(__file__).parents[1] / "tasklab" / "data" / "demo_continuations.jsonl"
BATCH_SIZE = 50
TOKENS_PER_WORD = 1.45
MIN_SHARE = 0.6

# The articles are plain ASCII, so a typographic quote or dash would give the label away.
PLAIN_PUNCTUATION = str.maketrans(
    {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2013": "-", "\u2014": " - "}
)


def continue_articles(
    checkpoint: str, articles: list[Article], *, allow_blanks: bool
) -> dict[int, str]:
    tokenizer = AutoTokenizer.from_pretrained(checkpoint, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.bfloat16)
    blanks = [token for token in range(len(tokenizer)) if tokenizer.decode(token).isspace()]
    torch.manual_seed(0)
    by_length = sorted(articles, key=lambda article: len(article.words))
    continuations = {}
    for start in tqdm(range(0, len(by_length), BATCH_SIZE), desc=checkpoint):
        batch = by_length[start : start + BATCH_SIZE]
        prompts = tokenizer([a.opening for a in batch], return_tensors="pt", padding=True)
        length = int(len(batch[-1].words) * TOKENS_PER_WORD)
        tokens = model.generate(
            **prompts,
            min_new_tokens=length,
            max_new_tokens=length,
            do_sample=True,
            top_k=50,
            suppress_tokens=None if allow_blanks else blanks,
            temperature=0.9,
            pad_token_id=tokenizer.eos_token_id,
        )
        texts = tokenizer.batch_decode(tokens[:, -length:], skip_special_tokens=True)
        for article, text in zip(batch, texts, strict=True):
            plain = text.translate(PLAIN_PUNCTUATION).encode("ascii", "ignore").decode()
            # A model sometimes repeats its prompt, which is the article's text and not its own.
            words = " ".join(plain.split()).replace(article.opening, " ").split()
            continuations[article.index] = " ".join(words[: len(article.words)])
    return continuations


def write_all(checkpoint: str, articles: list[Article]) -> dict[int, str]:
    texts = continue_articles(checkpoint, articles, allow_blanks=True)
    # Small models sometimes write nothing but line breaks. Those articles get a second try.
    short = [a for a in articles if len(texts[a.index].split()) < MIN_SHARE * len(a.words)]
    return texts | continue_articles(checkpoint, short, allow_blanks=False)


def main() -> None:
    articles = read_articles()
    lines = [
        json.dumps({"article": index, "model": name, "text": text}) + "\n"
        for name, checkpoint in MODELS.items()
        for index, text in sorted(write_all(checkpoint, articles).items())
    ]
    OUTPUT.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
