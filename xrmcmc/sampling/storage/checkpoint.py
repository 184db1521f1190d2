"""The state of a sampler between two iterations, as the text that a run or an unfinished folder keeps."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Raise it whenever the words change their layout or meaning. Runs with another version then go on from their
# last draws after a fresh warm-up. For that, `iteration` and `goal` must keep their meaning in every version.
VERSION = 3


class Checkpoint(NamedTuple):
    iteration: int
    goal: int  # Kept draws per chain.
    words: Sequence[np.ndarray]  # What each chain's `Runner` exports. Empty if they were of another version.

    def to_text(self) -> str:
        words = base64.b64encode(zlib.compress(np.array(self.words, "<i8").tobytes(), 1)).decode()
        return json.dumps({"version": VERSION, "iteration": self.iteration, "goal": self.goal, "words": words})

    @staticmethod
    def from_text(text: str, chains: int) -> "Checkpoint":
        try:
            saved, words = json.loads(text), []
            if saved.get("version", 1) == VERSION:
                flat = np.frombuffer(zlib.decompress(base64.b64decode(saved["words"])), "<i8")
                words = list(flat.astype(np.int64).reshape(chains, -1))
            if saved["iteration"] >= 0:
                return Checkpoint(int(saved["iteration"]), int(saved["goal"]), words)
        except (ValueError, KeyError, TypeError, AttributeError, zlib.error):
            pass
        raise ValueError("The saved sampler state is damaged. Sample anew, with the last draws as init=.")
