"""The outcome of a search, and the counts that it is computed from."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import override

from symarc.decide.steps import Step, to_steps
from symarc.decide.verdict import Verdict
from symarc.settings import use_numpy_defaults_in_methods

_MAX_CANDIDATE_COUNT = 100


@use_numpy_defaults_in_methods
@dataclass(frozen=True, repr=False)
class Outcome(Verdict):
    """A verdict from sampling, which never proves.

    Attributes:
        status: "supported", "refuted", or "undecided" if too few examples could be checked.
        witness: The shrunk example that fails, or None.
        checked: The number of drawn examples that passed.
        skipped: The number that were inconclusive, and were replaced.
        slack: The largest value/bound of each bound, by name.

    >>> from symarc.testing import search, weights
    >>> outcome = search(weights(3), lambda w: None, examples=10)
    >>> outcome.status, outcome.checked
    ('supported', 10)
    """

    checked: int = 0
    skipped: int = 0
    slack: Mapping[str, float] = field(default_factory=dict)

    def require(self) -> None:
        """Raise AssertionError unless the status is "supported"."""
        __tracebackhide__ = True
        if self.status != "supported":
            raise AssertionError(repr(self))

    @override
    def _list_body_steps(self) -> list[Step]:
        if self.witness is None:
            return list(to_steps(self.steps))
        lines = [Step(line, depth=1) for line in repr(self.witness).splitlines()]
        return [*to_steps(self.steps), Step("witness:"), *lines]


@dataclass(frozen=True)
class Pass:
    """A passing example, with `notes` for the outcome and `ratios` value/bound.

    It `is_trivial` if the expected result is 0, so that code which computes nothing passes too.
    """

    is_trivial: bool = False
    notes: tuple[str, ...] = ()
    ratios: Mapping[str, float] = field(default_factory=dict)


@dataclass
class Tally:
    """The running counts of a search. `failure` is (example, message, whether it is certain).

    `discarded` counts the draws that the strategy rejected, which no test saw.
    `singular_faces` holds the conditions of each SingularFaceSkip. `candidates` has the largest
    ratios, in decreasing order, with their examples.
    """

    checked: int = 0
    trivial: int = 0
    discarded: int = 0
    edge_case_count: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    sizes: set[int] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)
    singular_faces: set[frozenset[str]] = field(default_factory=set)
    slack: dict[str, float] = field(default_factory=dict)
    failure: tuple[object, str, bool] | None = None
    first_failure: tuple[object, str, bool] | None = None  # before shrinking
    candidates: list[tuple[float, object]] = field(default_factory=list)

    def record_pass(self, example: object, result: Pass) -> None:
        self.checked += 1
        self.trivial += result.is_trivial
        self.sizes |= {example.n} if hasattr(example, "n") else set()
        self.notes.update(result.notes)
        self.record_ratios(result.ratios)

    def record_ratios(self, ratios: Mapping[str, float]) -> None:
        for name, ratio in ratios.items():
            self.slack[name] = max(ratio, self.slack.get(name, ratio))

    def record_candidates(self, *candidates: tuple[float, object]) -> None:
        ranked = sorted([*self.candidates, *candidates], key=itemgetter(0), reverse=True)
        self.candidates = ranked[:_MAX_CANDIDATE_COUNT]

    def merge(self, other: Tally) -> None:
        self.checked += other.checked
        self.trivial += other.trivial
        self.discarded += other.discarded
        self.skipped += other.skipped
        self.sizes |= other.sizes
        self.notes |= other.notes
        self.singular_faces |= other.singular_faces
        self.record_ratios(other.slack)
        self.record_candidates(*other.candidates)
        self.failure = other.failure

    def _describe_shortage(self, examples: int) -> str:
        """Return why too few examples were checked for a pass, or "" if enough were."""
        skipped, nontrivial = self.skipped.total(), self.checked - self.trivial
        # With few rejections, a short run means that the strategy has no more values.
        is_exhaustive = not skipped and self.discarded <= self.checked
        if not self.checked or (self.checked < examples / 2 and not is_exhaustive):
            return f"only {self.checked:,} of {examples:,} examples could be checked"
        if nontrivial < examples / 10 < skipped:
            return f"only {nontrivial:,} of the checked examples have a nonzero expected result"
        return ""

    def make_outcome(self, statement: str, seed: int, examples: int) -> Outcome:
        skipped = self.skipped.total()
        make = partial(Outcome, checked=self.checked, skipped=skipped, slack=self.slack)
        if self.failure:
            witness, message, is_certain = self.failure
            status = "refuted" if is_certain else "undecided"
            return make(status, statement, "", message.splitlines(), witness)
        steps = [f"{count:,} left out: {reason}" for reason, count in self.skipped.most_common(3)]
        if shortage := self._describe_shortage(examples):
            advice = (
                f"{shortage}; fix the cause below, narrow the draws with n, faces or largest, "
                "or skip this property"
            )
            if self.discarded:
                steps.append(f"{self.discarded:,} left out: the strategy rejected the draw")
            return make("undecided", statement, "", [advice, *steps])
        steps += sorted(self.notes)
        if self.edge_case_count:
            steps.append(f"fixed edge cases that pass too: {self.edge_case_count}")
        steps += [f"largest {name}: {ratio:.3g}" for name, ratio in self.slack.items()]
        sizes = (
            " to ".join(map(str, sorted({min(self.sizes), max(self.sizes)}))) if self.sizes else ""
        )
        counted = "1 example" if self.checked == 1 else f"{self.checked:,} examples"
        scope = f"{counted} ({sizes and f'n = {sizes}, '}seed {seed})"
        conditions: set[str] = set()
        for face in sorted(self.singular_faces, key=lambda face: (len(face), sorted(face))):
            if conditions.isdisjoint(face):
                conditions |= face
        if conditions:
            scope += f", where {' and '.join(sorted(conditions))}"
        return make("supported", statement, scope, steps)
