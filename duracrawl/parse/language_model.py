"""py3langid's model and its way of scoring, in little over half of the memory and time that the library itself needs.

The model is an automaton that finds sequences of bytes, and a weight for each sequence in each language. A test holds
the results against the library's.
"""

import itertools
import lzma
import math
import shutil
import tempfile
import unicodedata
from collections import Counter, defaultdict
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from py3langid.langid import MODEL_DIR, MODEL_FILE

_BLOCK = 16  # Of a state's 256 transitions. Most blocks are equal to others, and are kept once.
_READ_BYTES = 256 * 1024


class LanguageModel:
    def __init__(self) -> None:
        with tempfile.TemporaryFile() as file:
            with lzma.open(MODEL_DIR / MODEL_FILE) as packed:
                shutil.copyfileobj(packed, file)
            file.seek(0)
            with np.load(file) as tables:
                with tables.zip.open("nextmove.npy") as transitions:
                    self._block_at, self._moves = _in_blocks(transitions)
                self._row_at = tables["nextmove_row"].astype(np.int32) * (256 // _BLOCK)
                self._sequence_at, self._weights, self._priors = tables["out_feat"], tables["ptc"], tables["pc"]
                self._languages: list[str] = tables["classes"].tolist()
        # A language with two scripts is in the model twice.
        firsts = map(self._languages.index, self._languages)
        self._twins = [(first, place) for place, first in enumerate(firsts) if first != place]

    def classify(self, text: str) -> tuple[str, float]:
        """The likeliest language, and how likely it is."""
        encoded = unicodedata.normalize("NFC", text.lower() if text.isupper() else text).encode(errors="surrogatepass")
        scores = self._scores(self._sequences_in(encoded))
        scores *= 1.0 / math.sqrt(len(encoded) or 1)
        scores = np.exp(scores - scores.max())
        scores /= scores.sum()
        for first, second in self._twins:
            scores[first], scores[second] = scores[first] + scores[second], 0
        return self._languages[best := int(scores.argmax())], float(scores[best])

    def _sequences_in(self, text: bytes) -> Counter[int]:
        """Takes a step from every place at once, until nothing changes. That is soon, since sequences are short."""
        blocks, places = np.divmod(np.frombuffer(text, np.uint8).astype(np.int32), _BLOCK)
        states = np.zeros(len(text) + 1, np.int32)
        while True:
            after = self._moves.take(self._block_at.take(self._row_at.take(states[:-1]) + blocks) + places)
            if after.tobytes() == states[1:].tobytes():
                sequences = self._sequence_at.take(after)
                return Counter(sequences[sequences >= 0].tolist())
            states[1:] = after

    def _scores(self, found: Counter[int]) -> NDArray[Any]:
        if not found:
            return np.zeros(len(self._languages), np.float32)
        weights = _in_single_precision(self._weights.take(np.fromiter(found, np.intp, len(found)), axis=0))
        scores: NDArray[Any] = np.log1p(np.fromiter(found.values(), np.float32, len(found))) @ weights + self._priors
        return scores


def _in_blocks(transitions: IO[bytes]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Where each block begins among the distinct ones, and those. The whole table is never in memory."""
    np.lib.format.read_magic(transitions)
    _, _, kind = np.lib.format.read_array_header_1_0(transitions)
    distinct: dict[bytes, int] = defaultdict(itertools.count(0, _BLOCK).__next__)
    starts = []
    while piece := transitions.read(_READ_BYTES):
        blocks = np.frombuffer(piece, f"V{_BLOCK * kind.itemsize}").tolist()
        starts.append(np.fromiter(map(distinct.__getitem__, blocks), np.int32))
    return np.concatenate(starts), np.frombuffer(b"".join(distinct), kind).astype(np.int32)


def _in_single_precision(halves: NDArray[np.float16]) -> NDArray[np.float32]:
    """Exact for finite numbers, and several times faster than numpy's conversion."""
    bits = halves.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x7000_0000  # The copies of the sign.
    singles = bits.view(np.float32)
    singles *= 2.0**112  # The exponents' biases differ by that.
    return singles
