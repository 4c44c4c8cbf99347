"""Models of real sizes with random weights, and texts for them, made without a download."""

from pathlib import Path

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

_WORDS = [f"w{number}" for number in range(400)]
_SIZE_KEYS = (
    "vocab_size",
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "intermediate_size",
)
# Those of roberta-base, all-MiniLM-L6-v2, the SmolLM2-135M pair and flan-t5-small, each with the
# tokens that it reads.
_MODELS = {
    "roberta": ("roberta", (50_265, 768, 12, 12, 3072), 512),
    "minilm": ("bert", (30_522, 384, 6, 12, 1536), 256),
    "smollm": ("llama", (49_152, 576, 30, 9, 1536), 512),
    "partner": ("llama", (49_152, 576, 30, 9, 1536), 512),
    "t5": ("t5", (32_128, 512, 8, 6, 1024), 512),
}
_CLASSES = {"llama": transformers.AutoModelForCausalLM, "t5": transformers.AutoModelForSeq2SeqLM}
_TINY = (500, 24, 1, 3, 24)


def texts(count: int) -> tuple[list[str], list[int]]:
    """Their lengths are log-normal around 400 tokens. The label shows in the choice of words."""
    generator = np.random.default_rng(0)
    lengths = generator.lognormal(np.log(400), 0.7, count).astype(int) + 8
    labels = [number % 2 for number in range(count)]
    pairs = zip(lengths, labels, strict=True)
    return [" ".join(generator.choice(_WORDS[100 * side :], n)) for n, side in pairs], labels


def write(parent: Path, *, is_tiny: bool) -> dict[str, str]:
    for seed, (name, (kind, sizes, length)) in enumerate(_MODELS.items()):
        keys = dict(zip(_SIZE_KEYS, _TINY if is_tiny else sizes, strict=True))
        # Every token is a word, so that what a model writes can be read back.
        tokens = ["<s>", "<pad>", "</s>", "<unk>"]
        tokens += [f"w{number}" for number in range(keys["vocab_size"] - len(tokens))]
        vocabulary = {token: row for row, token in enumerate(tokens)}
        words = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
        words.pre_tokenizer = pre_tokenizers.Whitespace()
        if kind == "t5":
            layers = {"num_decoder_layers": keys["num_hidden_layers"]}
            keys |= layers | {"d_ff": keys.pop("intermediate_size"), "decoder_start_token_id": 1}
        is_causal = kind == "llama"
        if is_causal:
            keys |= {"num_key_value_heads": 3, "tie_word_embeddings": True}
        words.post_processor = (
            None if is_causal else processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
        )
        transformers.PreTrainedTokenizerFast(
            tokenizer_object=words,
            pad_token="<pad>",
            eos_token="</s>",
            unk_token="<unk>",
            model_max_length=length,
        ).save_pretrained(parent / name)
        config = transformers.AutoConfig.for_model(
            kind, max_position_embeddings=514, pad_token_id=1, eos_token_id=2, **keys
        )
        torch.manual_seed(seed)
        auto_class = _CLASSES.get(kind, transformers.AutoModel)
        auto_class.from_config(config).save_pretrained(parent / name)
    return {name: str(parent / name) for name in _MODELS}
