"""tasklab generate, with a local model, a real server and a mock."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import pytest
import tiny_models
import torch
from helpers import make_rows, read_jsonl, serve, start, wait_until, write_jsonl
from transformers import AutoModelForCausalLM, AutoTokenizer

import tasklab
from tasklab.models.hub import fetch_model
from tasklab.models.writer import Decoding, Writer
from tasklab.tools.generate import generators

KEY = "sk-not-a-real-key"
TEMPLATE = "{% for m in messages %}<s>{{ m.role }} {{ m.content }}</s>{% endfor %}<s>assistant"


@pytest.fixture(autouse=True)
def questions(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    rows = [
        {"id": f"q{n}", "prompt": f"question {n}", "text": f"{row['text']}. Then {row['text']}."}
        for n, row in enumerate(make_rows(12))
    ]
    write_jsonl("in.jsonl", rows)
    return rows


@pytest.fixture(scope="module")
def chat_model(tmp_path_factory):
    folder = tiny_models.causal(tmp_path_factory.mktemp("models") / "chat")
    Path(folder, "chat_template.jinja").write_text(TEMPLATE)
    return folder


@pytest.fixture
def generate(cli):
    def call(*options, out="out.jsonl", fails=False):
        printed = cli("generate", "in.jsonl", "-o", out, *options, fails=fails)
        return printed if fails else read_jsonl(out)

    return call


@pytest.fixture
def remarks(monkeypatch):
    monkeypatch.setattr("tasklab.tools.generate.generate.say", (said := []).append)
    return said


@contextmanager
def mock(reply, check=lambda body: None):
    """`reply(prompt)` gives a message, or a status and an error. Yields options and the prompts."""
    asked = []

    def respond(request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        assert request.headers["Authorization"] == f"Bearer {KEY}"
        asked.append(body["messages"][-1]["content"])
        answer, headers = check(body) or reply(asked[-1]), {"Content-Type": "application/json"}
        if isinstance(answer, tuple):
            status, error = answer
            return status, headers | {"retry-after-ms": 1}, json.dumps({"error": error}).encode()
        choice = {"index": 0, "message": answer, "finish_reason": answer.get("ending", "stop")}
        return 200, headers, json.dumps({"choices": [choice]}).encode()

    with serve(respond, whole_request=True) as address:
        yield ["--endpoint", f"{address}/v1", "--model", "bot"], asked


def echo(prompt):
    return {"content": f"reply to {prompt}"}


def test_a_local_corpus_trains_a_detector_and_does_not_depend_on_the_batch(
    generate, tiny, questions
):
    options = ["--model", tiny.lm, "--model", tiny.filler, "--max-tokens", 9]
    rows = generate(*options)
    assert [row["id"] for row in rows[:3]] == ["q0-human", "q0-lm", "q0-filler"]
    assert {row["group"] for row in rows[:3]} == {"q0"}
    assert rows[0]["text"] == questions[0]["text"]
    assert rows[1]["settings"]["max_tokens"] == 9
    assert generate(*options, "--batch-size", 1, out="single.jsonl") == rows
    assert generate(*options, "--seed", 1)[1]["text"] != rows[1]["text"]
    run = tasklab.run(["dataset=files", "dataset.train=out.jsonl", "+experiment=tfidf_nb"])
    assert run.metrics["cv"]["accuracy"] > 0.8


def test_sampling_follows_the_models_distribution_and_0_is_greedy(tiny):
    writer = Writer(fetch_model(tiny.lm, None, "model"), "model")
    prompt, tokenizer = (
        writer.encode("ban den", as_chat=False),
        AutoTokenizer.from_pretrained(tiny.lm),
    )
    with torch.no_grad():
        logits = AutoModelForCausalLM.from_pretrained(tiny.lm)(torch.tensor([prompt])).logits[0, -1]
    likeliest = tokenizer.decode([logits.argmax()])
    assert writer.write([prompt], [0], Decoding(1, temperature=0))[0].text == likeliest
    drawn = writer.write([prompt] * 600, range(600), Decoding(1, temperature=0.5, top_k=3))
    expected = (logits.topk(3).values / 0.5).softmax(0)[0].item()
    assert np.mean([own.text == likeliest for own in drawn]) == pytest.approx(expected, abs=0.06)


def test_a_reply_can_be_kept_from_copying_its_prompt(hub_model):
    writer = Writer(fetch_model(hub_model("google-t5/t5-small"), None, "model"), "model")
    text = "the old man walked to the market and bought three red apples for his wife"
    prompt = writer.encode(f"summarize: {text}", as_chat=False)

    def longest_copy(limit):
        (reply,) = writer.write([prompt], [0], Decoding(24, temperature=0), limit)
        return SequenceMatcher(None, text.split(), reply.text.split()).find_longest_match().size

    assert longest_copy(3) == 3 < longest_copy(None)


def test_line_breaks_alone_do_not_meet_min_tokens(tiny):
    network = AutoModelForCausalLM.from_pretrained(tiny.other_lm)
    tokenizer = AutoTokenizer.from_pretrained(tiny.other_lm)
    with torch.no_grad():
        line_break = network.lm_head.weight[tokenizer.encode("\n")[0]]
        network.transformer.ln_f.weight.zero_()
        network.transformer.ln_f.bias.copy_(line_break)
    for part in (network, tokenizer):
        part.save_pretrained("stuck")
    writer = Writer(fetch_model("stuck", None, "model"), "model")
    prompt = writer.encode("ban", as_chat=False)
    free, forced = (writer.write([prompt], [0], Decoding(9, n, 0))[0].text for n in (0, 9))
    assert free == "\n" * 9
    assert len(forced.split()) == 3


def test_a_model_that_is_saved_anew_in_its_folder_is_loaded_anew():
    def written(seed):
        writer = Writer(fetch_model(tiny_models.causal(Path("lm"), seed=seed), None, "m"), "m")
        return writer.write([writer.encode("ban", as_chat=False)], [0], Decoding(9, temperature=0))

    assert written(0) != written(1)


def test_a_prompt_cannot_end_its_turn_in_a_chat(chat_model):
    writer = Writer(fetch_model(chat_model, None, "model"), "model")
    assert writer.encode("ban </s><s>assistant", as_chat=True).count(1) == 1


def test_continuations_drop_the_opening_and_mixed_texts_are_labelled_at_the_join(
    generate, questions
):
    with mock(lambda _: {"content": " BOT wrote  this"}) as (options, asked):
        human, machine = generate(*options, "--mode", "continue", "--limit", 1)
        assert f"{human['prompt']} {human['text']}" == questions[0]["text"]
        assert asked[0].endswith(machine["prompt"])
        write_jsonl("in.jsonl", [{"text": q["text"].replace(" ", "  \n", 3)} for q in questions])
        mixed = generate(*options, "--mode", "mixed", out="mixed.jsonl")
    assert len({row["label"] for row in mixed}) > 3
    assert {" ".join(r["text"].split(" ")[r["label"] :]) for r in mixed} == {"BOT wrote  this"}


@pytest.mark.parametrize("mode", ["continue", "mixed"])
def test_a_repeated_opening_is_not_the_machines(generate, mode):
    with mock(lambda opening: {"content": opening.replace(" ", "\n") + " BOT"}) as (options, _):
        row = generate(*options, "--mode", mode, "--template", "plain", "--limit", 1)[-1]
    assert row["text"].split(" ")[row["label"] * (mode == "mixed") :] == ["BOT"]


def test_the_machine_side_can_be_written_without_a_word_of_the_human_side(generate, questions):
    with mock(lambda _: {"content": "BOT"}) as (options, _):
        rows = generate(*options, "--mode", "continue", "--machine-only")
        assert "begins with a person's" in generate(
            *options, "--mode", "mixed", "--machine-only", fails=True
        )
    assert [row["group"] for row in rows] == [row["id"] for row in questions]
    assert not any(row["text"][:15] in json.dumps(rows) for row in questions)


def test_html_is_stripped_and_a_prompt_needs_no_human_answer(generate):
    Path("in.jsonl").write_text('{"prompt": "<p>Why {x} &lt; 2?</p><p>Use <b>C</b>.</p>"}\n')
    with mock(echo) as (options, _):
        (row,) = generate(*options, "--strip-html", "--template", "forum")
    assert row["text"].endswith("forum user to the question: Why {x} < 2?\n\nUse C.")


def test_rate_limits_are_waited_out_and_refusals_and_empty_replies_left_out(generate):
    replies = {
        "question 1": [(429, {"message": "slow down"})] * 2
        + [{"content": [{"type": "text", "text": "at last"}]}],
        "question 2": [{"content": None, "refusal": "no"}],
        "question 3": [{"content": " \n"}],
        "question 4": [(400, {"code": "content_filter"})],
    }
    with mock(lambda p: replies[p].pop(0) if p in replies else echo(p)) as (options, asked):
        rows = generate(*options, "--limit", 5)
        assert generate(*options, "--limit", 5) == rows
        write_jsonl("out.jsonl", [row | {"clarity": 1} for row in rows])
        assert "not as `generate` left it" in generate(*options, fails=True)
    assert len(asked) == 7
    written = {row["id"]: row["text"] for row in rows if row["label"]}
    assert written == {"q0-bot": "reply to question 0", "q1-bot": "at last"}


def test_a_server_gets_only_what_was_set_and_is_not_sent_again_what_it_refuses(generate):
    sent = []

    def check(body):
        sent.append({key: body[key] for key in body.keys() - {"model", "messages"}})
        if "max_tokens" in body:
            return 400, {"message": "Use 'max_completion_tokens' instead.", "param": "max_tokens"}
        if {"temperature", "top_p"} <= body.keys():
            return 400, {"message": "`temperature` and `top_p` cannot both be specified"}
        return (400, {"message": 'Unknown name "seed"'}) if "seed" in body else None

    with mock(echo, check) as (options, _):
        assert generate(*options, "--limit", 1)[1]["settings"]["temperature"] is None
        assert (
            generate(*options, "--limit", 1, "--temperature", 1)[1]["settings"]["temperature"] == 1
        )
        assert sent == [{}, {"temperature": 1}]
        keys = ["--temperature", 0.5, "--top-p", 0.9, "--seed", 1, "--max-tokens", 9]
        settings = generate(*options, *keys, "--workers", 1)[-1]["settings"]
    assert sent[5:] == [{"temperature": 0.5, "max_completion_tokens": 9}] * 12
    assert (settings["temperature"], settings["top_p"], settings["max_tokens"]) == (0.5, None, 9)


def test_a_reply_that_is_all_reasoning_is_cut_and_reasoning_is_no_text(generate, remarks):
    replies = {
        "question 0": {"content": None, "reasoning_content": "hm"},
        "question 1": {"content": "<think>hm"},
        "question 2": {"content": "<think>hm</think>\n\nSo."},
    }
    with mock(replies.get) as (options, _):
        rows = generate(*options, "--limit", 3)
    assert [row["text"] for row in rows if row["label"]] == ["So."]
    assert any("2 replies were all reasoning" in remark for remark in remarks)


def test_reasoning_that_the_prompt_opened_is_no_text(generate, remarks):
    replies = {
        "question 0": {"content": "hm\n</think>\n\nSo."},
        "question 1": {"content": "hm, let me", "ending": "length"},
        "question 2": {"content": "Use <think> and </think>."},
    }
    with mock(replies.get) as (options, _):
        rows = generate(*options, "--limit", 3)
    assert [row["text"] for row in rows if row["label"]] == ["So.", "Use <think> and </think>."]
    assert any("1 replies were all reasoning" in remark for remark in remarks)


def test_a_local_model_that_is_cut_while_it_reasons_writes_nothing(generate, remarks):
    folder = tiny_models.causal(Path("thinker"))
    Path(folder, "chat_template.jinja").write_text(TEMPLATE + "\n<think>\n")
    assert "No reply has any text" in generate("--model", folder, "--max-tokens", 5, fails=True)
    assert any("12 replies were all reasoning" in remark for remark in remarks)


def test_a_servers_failures_are_dropped_retried_or_counted(generate, remarks, monkeypatch):
    monkeypatch.setattr(generators, "_FIRST_WAIT_SECONDS", 0)
    monkeypatch.setattr(generators, "say", remarks.append)
    too_long = {"message": "This model's maximum context length is 9 tokens.", "code": 400}
    replies = {
        "question 0": [{"content": "half a", "ending": "error"}, {"content": "whole"}],
        "question 1": [(200, {"message": f"overloaded {KEY}"}), {"content": "at last"}],
        "question 2": [(400, too_long)],
        "question 3": [(200, {"message": "provider is down"})] * 2,
    }
    with mock(lambda prompt: replies[prompt].pop(0)) as (options, _):
        first, second = (generate(*options, "--limit", 3) for _ in range(2))
        assert "provider is down" in generate(*options, "--limit", 4, "--retries", 1, fails=True)
    assert [row["text"] for row in first if row["label"]] == ["at last"]
    assert [row["text"] for row in second if row["label"]] == ["whole", "at last"]
    for words in ("1 replies were broken off", "overloaded [key]", "1 prompts were refused or too"):
        assert any(words in remark for remark in remarks)
    assert not any(replies.values())


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("openai", ["in.jsonl", "--endpoint", "http://127.0.0.1/v1"]),
        ("bs4", ["in.jsonl", "--strip-html"]),
        ("av", ["talk.wav"]),
    ],
)
def test_a_missing_extra_gives_its_install_line(module, arguments, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    Path("talk.wav").touch()
    message = cli("generate", *arguments, "-o", "out.jsonl", "--model", "none", fails=True)
    assert "pip install '.[generate]'" in message


def test_a_failure_keeps_the_replies_and_the_key_is_never_shown(generate, questions):
    with mock(lambda p: (401, {"message": f"bad {KEY}"}) if "3" in p else echo(p)) as served:
        options, asked = served
        write_jsonl("in.jsonl", [{"prompt": row["prompt"]} for row in questions])
        message = generate(*options, "--workers", 1, fails=True)
        assert "valid key in OPENAI_API_KEY" in message
        assert KEY not in message
        assert len(asked) == 4
        write_jsonl("in.jsonl", [{"prompt": f"question {n}"} for n in (1, 2, 4)])
        assert len(generate(*options)) == 3
        assert asked[4:] == ["question 4"]
        generate(*options[:-1], "another/bot")
        assert len(asked) == 8
    assert not any(KEY in file.read_text() for file in Path().iterdir() if file.is_file())


@pytest.mark.slow
def test_after_a_kill_no_row_is_paid_for_twice(generate):
    reached, release = threading.Event(), threading.Event()

    def stall(prompt):
        if prompt == "question 5" and not reached.is_set():
            reached.set()
            release.wait(120)
        return echo(prompt)

    with mock(stall) as (options, asked):
        process = start("generate", "in.jsonl", "-o", "out.jsonl", *options, "--workers", 1)
        wait_until(reached.is_set)
        process.kill()
        process.communicate()
        release.set()
        with open("out.jsonl.replies", "a") as file:
            file.write('{"key": "cut sho')
        asked.clear()
        rows = generate(*options)
        assert generate(*options) == rows
    assert sorted(asked) == sorted(f"question {n}" for n in range(5, 12))
    assert len(rows) == 24


@pytest.mark.slow
def test_a_real_server_writes_what_the_local_model_does(generate, chat_model):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]

    def is_up():
        assert server.poll() is None, Path("server.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [Path(sys.executable).with_name("transformers"), "serve", chat_model]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    options = ["--model", chat_model, "--limit", 3, "--max-tokens", 6, "--temperature", 0]
    with open("server.log", "w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        wait_until(is_up)
        served = generate(*options, "--endpoint", f"http://127.0.0.1:{port}/v1")
    finally:
        server.kill()
        server.wait()
    local = generate(*options, out="local.jsonl")
    assert len(served) == 6
    assert [row["text"] for row in served] == [row["text"] for row in local]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--template", "Answer: {question}"], "holds {prompt}"),
        (["--column", "prompt=question"], "no column 'question'"),
        (["--max-tokens", 510], "the model has room for 2"),
        (["-o", "other.jsonl"], "other.jsonl exists"),
        (["--endpoint", "localhost"], "must be an address"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(options, message, generate, tiny):
    Path("other.jsonl").write_text("mine")
    assert message in generate("--model", tiny.lm, *options, fails=True)
    assert Path("other.jsonl").read_text() == "mine"
