"""The golden runs: every kind of component and detector, on the inputs in format1.tar.xz."""

FILES = ["dataset=files", "dataset.train=data/train.jsonl", "dataset.test=data/test.jsonl"]
THREE_CLASSES = [*FILES, "dataset.columns.label=model"]
TRACK_A = ["dataset=subtask_a", "dataset.dir=data"]
TRACK_C = ["dataset=subtask_c", "dataset.dir=data"]
SHARED = ["cv.folds=2", "wandb.mode=disabled", "trainer.accelerator=cpu"]

_PAIR = "{0}.model=models/lm {0}.partner=models/partner {0}.max_tokens=48"
_TUNING = "trainer.max_epochs=2 head.learning_rate=0.01"
_ENCODER = f"features=text head.model=models/encoder head.max_length=48 {_TUNING}"
_TOKENS = (
    f"features=token_statistics token_statistics.models=[models/lm] head.width=8 {_TUNING} "
    "token_statistics.max_tokens=48"
)
_MLP = f"head=mlp head.hidden_size=8 {_TUNING}"
_STATISTICS = (
    "log_likelihood,log_rank,entropy,lrr,gltr,gltr_bins,burstiness,fast_detectgpt,"
    "fast_detectgpt_pair,entropy_shift,binoculars"
)
_NEWER = "irm,dna_detectllm,lapd,temptest,biscope"

_RECIPES = {
    "tfidf_svm": (TRACK_A, "+experiment=tfidf_svm"),
    "tfidf_naive_bayes": (THREE_CLASSES, "+experiment=tfidf_nb tfidf.analyzer=char tfidf.max_n=2"),
    "stylometry_linear": (FILES, "+experiment=stylometry"),
    "tfidf_xgboost": (FILES, "+experiment=tfidf_xgb head.trees=5"),
    "sklearn": (FILES, "features=stylometry head=sklearn +head.params.n_estimators=5"),
    "glove_mlp": (FILES, f"features=glove glove.source=trained glove.dim=4 {_MLP}"),
    "glove_file": (FILES, "features=glove glove.source=data/vectors.txt head=linear"),
    "ngram": (FILES, "features=ngram ngram.dim=4 ngram.hidden_size=4 head=linear"),
    "sbert": (FILES, "features=sbert sbert.model=models/encoder head=linear"),
    "encoder": (FILES, "features=encoder encoder.model=models/encoder head=linear"),
    "classifier_untrained": (FILES, "+experiment=openai_detector classifier.model=models/released"),
    "lm": (FILES, f"features=lm lm.statistics=[{_STATISTICS}] {_PAIR.format('lm')} head=linear"),
    "entropy_threshold": (FILES, f"+experiment=entropy {_PAIR.format('lm')}"),
    "signals": (FILES, f"features=signals {_PAIR.format('signals')} head=linear"),
    "detectgpt": (
        FILES,
        "features=detectgpt detectgpt.model=models/lm detectgpt.filler=models/filler "
        "detectgpt.perturbations=3 detectgpt.max_tokens=12 head=linear",
    ),
    "llmixtic": (FILES, f"head=llmixtic head.feed_forward=8 {_TOKENS}"),
    "newer_statistics": (
        FILES,
        f"features=lm lm.statistics=[{_NEWER}] {_PAIR.format('lm')} head=linear",
    ),
    "by_language": (
        FILES,
        "features=by_language head=untrained by_language.model=models/lm by_language.max_tokens=48",
    ),
    "general": (FILES, f"+experiment=profile {_PAIR.format('profile')} head.target_fpr=0.1"),
    "general_fast": (FILES, f"+experiment=general_fast head.lora_rank=2 {_ENCODER}"),
    "words": (
        FILES,
        "+experiment=general ensemble.weights=[1,2] "
        "+local_terms.model=models/lm +local_terms.max_tokens=48 +local_terms.stride=40",
    ),
    "pawn": (
        FILES,
        "+experiment=pawn token_states.model=models/lm token_states.max_tokens=48 "
        f"head.width=8 {_TUNING}",
    ),
    "transformer": (THREE_CLASSES, f"head=transformer {_ENCODER}"),
    "transformer_lora": (FILES, f"head=transformer head.lora_rank=2 {_ENCODER}"),
    "radar": (
        FILES,
        f"head=radar {_ENCODER} head.max_length=8 head.paraphraser=models/filler "
        "head.policy_steps=1 trainer.max_epochs=1",
    ),
    "tagger": (TRACK_C, f"head=tagger {_ENCODER}"),
    "light_tagger": (TRACK_C, f"head=light_tagger head.layers=2 {_TOKENS}"),
    "change_point": (
        TRACK_C,
        f"+experiment=boundary_lm {_PAIR.format('token_terms')} token_terms.stride=32 {_TUNING}",
    ),
    "fallback": (FILES, "+experiment=best_multi ensemble.members=[tfidf_svm,stylometry]"),
    "vote": (FILES, "+experiment=vote ensemble.weights=[1,2]"),
    "stack": (FILES, "+experiment=stack ensemble.folds=2"),
    "gate": (THREE_CLASSES, "+experiment=gate ensemble.members=[tfidf_svm,stylometry]"),
    "sigmoid": (FILES, "+experiment=tfidf_nb calibration.method=sigmoid calibration.folds=2"),
    "temperature": (FILES, "+experiment=tfidf_nb calibration.method=temperature"),
    "length_scaled": (FILES, "+experiment=tfidf_nb calibration.method=percentile"),
    "augmented": (FILES, "+experiment=tfidf_svm augment.attacks=[misspelling,article,case]"),
    "own_class": (FILES, "features=[] +vowels._target_=golden_vowels.Vowels head=linear"),
}
_TAGGER = "passage_tagger head.model=models/encoder head.max_length=48 head.lora_rank=2"
RECIPES = {name: [*data, *own.split(), *SHARED] for name, (data, own) in _RECIPES.items()}
RECIPES["words"] += [f'ensemble.members=["{_TAGGER}",passage_lm]', "trainer.max_epochs=2"]
RECIPES["product"] = [
    *(*TRACK_C, *SHARED, "+experiment=boundary", "augment.continuers=[models/lm]"),
    f'ensemble.members=["{_RECIPES["tagger"][1]}","{_RECIPES["change_point"][1]}"]',
]
# The weights of 0.2.0, so that the pin shows whether they still give the same.
RECIPES["signals"] += [
    *("signals.weights.unrepetitive.lrr=1", "+signals.weights.unrepetitive.word_length=0.5"),
    "~signals.weights.unrepetitive.log_rank",
]
