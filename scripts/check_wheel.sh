#!/usr/bin/env bash
# Install the wheel into a fresh environment and, outside the checkout, follow the docs: the demo,
# `general`, an extractor of one's own, and the notebook.
#
#   scripts/check_wheel.sh PYTHON        # a Python that has `build`
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${1:?usage: check_wheel.sh PYTHON}" -m build --outdir "$work/dist" "$checkout" > "$work/build.log" ||
  { cat "$work/build.log"; exit 1; }
"$1" -m venv "$work/venv"
export PATH="$work/venv/bin:$PATH" TASKLAB_CACHE="$work/cache" TASKLAB_DATA="$work/data" WANDB_MODE=offline
unset PYTHONPATH
pip install --quiet --no-compile --constraint "$checkout/constraints.txt" "$work"/dist/*.whl nbclient ipykernel
cp -r "$checkout/examples" "$work"

expect() { grep --quiet --fixed-strings -- "$1" "$2" || { echo "Expected: $1" >&2; exit 1; }; }
run_folder() { sed -n 's/^Run: //p' "$1"; }

cd "$work"
python -m tasklab +experiment=sbert_glove | tee demo.log
expect "built-in demo" demo.log
expect "dataset=subtask_a" demo.log
tasklab compare demo_a -o comparison 2> compare.log || true
expect "pip install '.[compare]'" compare.log
tasklab predict general examples/essay.txt -o general.jsonl
expect '"percentile"' general.jsonl

cd examples/own_extractor
tasklab --config-dir conf 'features=[sbert,punctuation]' | tee first.log
printf 'id,text\nq1,"Well, now; is this (really) a test?"\n' > new.csv
tasklab predict "$(run_folder first.log)" new.csv -o out.jsonl --judge-all --trust punctuation
expect '"id": "q1"' out.jsonl

sed -i.bak 's|text.count(m) / (len(text) + 1)|float(m in text)|' punctuation.py
tasklab --config-dir conf 'features=[sbert,punctuation]' | tee edited.log
if cmp --silent {"$(run_folder first.log)","$(run_folder edited.log)"}/predictions/cv.jsonl; then
  echo "Editing the extractor did not change the result." >&2
  exit 1
fi

cd ..
jupyter execute quickstart.ipynb
echo "The wheel works."
