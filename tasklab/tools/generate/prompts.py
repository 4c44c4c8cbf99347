"""From human rows to what a generator is asked, and from its replies to rows."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

from tasklab.data.rows import Row
from tasklab.errors import require
from tasklab.text.segments import count_words, opening_of
from tasklab.util.seeds import random_for
from tasklab.util.settings import choice, setting, whole

TEMPLATES = {
    "plain": "{prompt}",
    "forum": "Answer as a forum user to the question: {prompt}",
    "script": "Write the spoken words of a video with this title, and nothing else: {prompt}",
    "continue": "Continue this text. Reply with the continuation alone.\n\n{prompt}",
}
_BLOCKS = ("p", "div", "li", "pre", "blockquote", "tr", "h1", "h2", "h3", "h4", "h5", "h6")
# Fewer words may recur by chance.
_LEAST_ECHO = 5


@dataclass(frozen=True)
class Job:
    row: Row
    prompt: str
    """The question, or the opening to continue."""
    human: str
    """What a person wrote in reply, or after the opening. It may be empty."""


def without_html(text: str) -> str:
    from bs4 import BeautifulSoup
    from bs4.element import NavigableString

    with warnings.catch_warnings(action="ignore"):  # It warns of a text that looks like a URL.
        page = BeautifulSoup(text, "html.parser")
    pieces = []
    for node in page.descendants:
        follows_block = getattr(node.previous_sibling, "name", None) in _BLOCKS
        breaks = follows_block + (getattr(node, "name", None) in ("br", *_BLOCKS))
        # Comments, scripts and styles are strings of other types.
        pieces.append("\n" * breaks + (str(node) if type(node) is NavigableString else ""))
    return re.sub(r"\n\s*\n", "\n\n", "".join(pieces)).strip()


@dataclass(frozen=True)
class Design:
    mode: str = setting("answer", "`mixed` is subtask C's.", choice("answer", "continue", "mixed"))
    opening_words: int = setting(8, "The fewest words that a model continues.", whole())
    strip_html: bool = setting(False, "From the file's prompts and texts.")
    seed: int = setting(0, "For the replies and the cuts.")

    def job(self, row: Row) -> Job | None:
        """None where the text is too short to leave anything after its opening."""
        text = self._cleaned(row.text)
        if self.mode == "answer":
            prompt = self._cleaned(row.extras.get("prompt") or "")
            require(
                prompt,
                f"{row.where}: the row has no prompt. Name its column (--column prompt=NAME), or "
                "use --mode continue.",
            )
            return Job(row, prompt, text)
        if self.mode == "continue":
            opening = opening_of(text, self.opening_words)
        else:
            # As in subtask C, a person wrote at most half.
            ends = [word.end() for word in re.finditer(r"\S+", text)]
            if not (cuts := ends[self.opening_words - 1 : len(ends) // 2]):
                return None
            opening = text[: random_for(text, self.seed).choice(cuts)]
        rest = text[len(opening) :].strip()
        return Job(row, opening, rest) if rest else None

    def machine_part(self, job: Job, reply: str) -> str:
        """A model often repeats the opening, and those words are the person's."""
        if self.mode == "answer" or count_words(job.prompt) < _LEAST_ECHO:
            return reply.strip()
        echo = r"\s+".join(map(re.escape, job.prompt.split()))
        return re.sub(rf"{echo}\s*", "", reply).strip()

    def human_row(self, job: Job) -> dict[str, Any]:
        row = {"id": f"{job.row.id}-human", "text": job.human, "label": 0, "model": "human"}
        return row | _shared(job) | {"prompt": job.prompt}

    def machine_row(self, job: Job, model: str, reply: str) -> dict[str, Any]:
        row = {"id": f"{job.row.id}-{model}", "text": reply, "label": 1, "model": model}
        if self.mode == "mixed":
            row |= {"text": f"{job.prompt} {reply}", "label": job.prompt.count(" ") + 1}
            return row | _shared(job)
        return row | _shared(job) | {"prompt": job.prompt}

    def _cleaned(self, text: str) -> str:
        return without_html(text) if self.strip_html else text


def _shared(job: Job) -> dict[str, Any]:
    source = {"source": job.row.source} if job.row.source else {}
    return source | {"group": job.row.group or str(job.row.id)}
