"""Real architectures, small and untrained, over a byte-level vocabulary."""

import torch
import transformers
from helpers import make_rows
from tokenizers import ByteLevelBPETokenizer, processors

from tasklab.experiment.configs import compose_config

SENTINELS = [f"<extra_id_{number}>" for number in range(100)]
_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_DECODER = _SIZES | {"intermediate_size": 48, "num_key_value_heads": 1, "head_dim": 16}
ARCHITECTURES = {
    "gpt2": _SIZES,
    "llama": _DECODER,
    # These two rescale their logits after the output layer.
    "gemma2": _DECODER | {"final_logit_softcapping": 2.0},
    "granite": _DECODER | {"logits_scaling": 3.0},
    "falcon": _SIZES,
    "mamba": {"hidden_size": 32, "num_hidden_layers": 1},
}


def write_tokenizer(folder, extra=(), start_token=False):
    pieces = ByteLevelBPETokenizer()
    texts = [row["text"] for row in make_rows(40)]
    special = ["<pad>", "</s>", "<s>", *extra]
    pieces.train_from_iterator(texts, 500, special_tokens=special, show_progress=False)
    if start_token:
        pieces.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 2)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, pad_token="<pad>", eos_token="</s>"
    )
    tokenizer.save_pretrained(folder)
    return len(tokenizer)


def causal(folder, architecture="llama", seed=0, **tokenizer):
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=write_tokenizer(folder, **tokenizer),
        max_position_embeddings=512,
        initializer_range=0.3,
        pad_token_id=0,
        eos_token_id=1,
        bos_token_id=2,
        **ARCHITECTURES[architecture],
    )
    torch.manual_seed(seed)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)


def talker(folder):
    """A causal model that soon ends what it writes."""
    causal(folder)
    size = transformers.AutoConfig.from_pretrained(folder).vocab_size
    ends = list(range(1, size, 10))
    transformers.GenerationConfig(eos_token_id=ends).save_pretrained(folder)
    return str(folder)


def masked(folder, encoder):
    torch.manual_seed(0)
    transformers.AutoModelForMaskedLM.from_pretrained(encoder).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)
    return str(folder)


def filler(folder):
    size = write_tokenizer(folder, extra=SENTINELS)
    config = transformers.T5Config(
        vocab_size=size, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2
    )
    config.decoder_start_token_id = 0
    torch.manual_seed(0)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    return str(folder)


def classifier(folder, encoder, labels=("Fake", "Real")):
    torch.manual_seed(0)
    transformers.AutoModelForSequenceClassification.from_pretrained(
        encoder, id2label=dict(enumerate(labels))
    ).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)
    return str(folder)


def small(experiment, tiny):
    """Overrides that run a shipped experiment in a moment."""
    config = compose_config([f"+experiment={experiment}"])
    if "ensemble" in config:
        members = [
            [typed, *_shrink(_member(typed), tiny, True)] for typed in config.ensemble.members
        ]
        listed = ",".join(f"'{' '.join(words)}'" for words in members)
        return [
            f"+experiment={experiment}",
            f"ensemble.members=[{listed}]",
            *_shrink(config, tiny),
            "cv.folds=2",
        ]
    return [f"+experiment={experiment}", *_shrink(config, tiny), "cv.folds=2"]


def _member(typed):
    return compose_config([w if "=" in w else f"+experiment={w}" for w in typed.split()])


def _shrink(config, tiny, is_member=False):
    if is_member and "ensemble" in config:
        leaves = [_shrink(_member(typed), tiny, True)[1:] for typed in config.ensemble.members]
        words = dict.fromkeys(word.lstrip("+") for leaf in leaves for word in leaf)
        return ["trainer.max_epochs=2", *("+" * ("augment" not in w) + w for w in words)]
    head = config.get("head") or ()
    nodes = {
        "glove": ["source=trained", "dim=8"],
        "ngram": ["dim=8"],
        "sbert": [f"model={tiny.encoder}"],
        "encoder": [f"model={tiny.encoder}"],
        "classifier": [f"model={tiny.classifier}"],
        "lm": [f"model={tiny.lm}", f"partner={tiny.partner}"],
        "signals": [f"model={tiny.lm}", f"partner={tiny.partner}"],
        "profile": [f"model={tiny.lm}", f"partner={tiny.partner}"],
        "token_terms": [f"model={tiny.lm}", f"partner={tiny.partner}"],
        "by_language": [f"model={tiny.lm}"],
        "local_terms": [f"model={tiny.lm}"],
        "token_states": [f"model={tiny.lm}"],
        "detectgpt": [
            f"model={tiny.lm}",
            f"filler={tiny.filler}",
            "max_tokens=4",
            "perturbations=2",
        ],
        "token_statistics": [f"models=[{tiny.lm},{tiny.other_lm}]"],
        "augment": [f"continuers=[{tiny.lm}]"] * bool(config.augment.continuers),
        "head": [f"model={tiny.encoder}"] * ("model" in head)
        + [f"paraphraser={tiny.filler}", "max_length=8"] * ("paraphraser" in head),
    }
    parts = [f"{node}.{word}" for node in nodes if node in config for word in nodes[node]]
    return ["trainer.max_epochs=2", *parts]
