"""The steps that a check records, and the statuses that they justify."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import replace
from typing import Protocol

import numpy as np
import sympy as sp
lazy from hypothesis.strategies import SearchStrategy

from symarc.checks.expressions import state_identity
from symarc.checks.theorems import Theorem
from symarc.decide.verdict import Verdict
from symarc.errors import InputError, format_truncated
from symarc.precision import refine_precision
from symarc.verifier.certificates import Certificate, verify_certificate
from symarc.verifier.errors import CertificateError
lazy from symarc.testing import Outcome, Property, search

DEFAULT_EXAMPLE_COUNT = 100
_BASE_BITS, _MAX_BITS = 96, 2_048

type Condition = bool | np.bool_ | sp.logic.boolalg.Boolean


class Provable(Protocol):
    """The part of a Claim that another check can cite."""

    @property
    def id(self) -> str: ...

    @property
    def proof_certificates(self) -> Sequence[Certificate]: ...


class CheckStopped(Exception):
    """Ends a check early, with the verdict that it has reached."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict


class Unconfirmed(CheckStopped):
    """A step could not be confirmed. That leaves the claim undecided, and refutes nothing."""

    def __init__(self, step: str) -> None:
        super().__init__(Verdict("undecided", steps=[f"Not confirmed: {step}"]))


class Evidence:
    """The one argument of a check. It runs each step, records it, and stops at one that fails.

    Sampling uses `seed` and `examples`. With 0 examples nothing is sampled, as in a cited claim.

    >>> evidence = Evidence()
    >>> evidence.confirm("7 is odd", 7 % 2 == 1)
    >>> evidence.steps
    ['7 is odd']
    """

    def __init__(self, seed: int = 0, examples: int = DEFAULT_EXAMPLE_COUNT) -> None:
        self.seed = seed
        self.examples = examples
        self.steps: list[str] = []
        self.slack: dict[str, float] = {}
        self.certificates: list[Certificate] = []
        self._has_uncertified_step = self._has_observation = self._has_argument = False

    def note(self, text: str) -> None:
        """Record `text` for the reader. It is not checked, and does not affect the status.

        >>> Evidence().note("See Lemma 4.")
        """
        self.steps.append(text)

    def argue(self, text: str) -> None:
        """Record `text` as a step that is argued in words. The claim can no longer be proved.

        >>> Evidence().argue("Every Cauchy sequence of reals converges.")
        """
        self._has_argument = True
        self.note(f"Argued in words, and not checked: {text}")

    def confirm(self, text: str, holds: Condition) -> None:
        """Record the exact step `text` if `holds`. A SymPy relation must have evaluated to true.

        The step has no certificate, so it can refute or support a claim, and cannot prove one.

        >>> Evidence().confirm("π > 3", sp.pi > 3)
        """
        _require_condition(text, holds)
        self._has_uncertified_step = True
        self.steps += [text] * bool(text)

    def identity(self, text: str, left: sp.Expr, right: sp.Expr) -> None:
        """Confirm that the real expressions or matrices `left` and `right` agree where defined.

        The step has a certificate unless only SymPy can show it, or has already evaluated it.

        >>> x = sp.Symbol("x")
        >>> Evidence().identity("a square", (x + 1) ** 2, x**2 + 2 * x + 1)
        """
        left, right = (sp.sympify(side, strict=True) for side in (left, right))
        is_matrix = (left - right).is_Matrix
        for entries in zip(left, right, strict=True) if is_matrix else [(left, right)]:
            self._confirm_equal(text, *entries)
        self.steps += [text] * bool(text)

    def in_balls(self, text: str, holds: Callable[[], Condition | np.ndarray]) -> None:
        """Confirm `holds()`, a comparison of balls, which runs at up to 2,048 bits.

        >>> from flint import arb
        >>> Evidence().in_balls("e < 3", lambda: arb(1).exp() < 3)
        """

        def evaluate_condition(guard_bits: int) -> bool | None:
            answers = np.asarray(holds())
            if answers.dtype != bool or not answers.size:
                raise InputError(
                    f"{format_truncated(text)} gave {format_truncated(answers)}",
                    "return a comparison",
                )
            return bool(answers.all()) or None

        is_certain = refine_precision(evaluate_condition, _BASE_BITS, _MAX_BITS - _BASE_BITS)
        self.confirm(text, bool(is_certain))

    def observe(self, text: str, holds: Condition) -> None:
        """Record the numerical observation `text` if `holds`. It can only support a claim.

        >>> Evidence().observe("the sum is near 0.3", abs(0.1 + 0.2 - 0.3) < 1e-15)
        """
        _require_condition(text, holds)
        self._has_observation = True
        self.note(text)

    def decided(self, verdict: Verdict) -> None:
        """Record the proof in `verdict`. Any other status becomes the claim's.

        >>> from symarc import Hamiltonian
        >>> Evidence().decided(Hamiltonian("Expect(f)").saddle())
        """
        if not isinstance(verdict, Verdict):
            raise InputError(
                f"{format_truncated(verdict)} is not a Verdict; give one such as H.saddle()"
            )
        if verdict.status != "proved":
            raise CheckStopped(verdict)
        self._record_verdict(verdict, verdict.headline)
        self.steps += ["  " + line for line in verdict.list_step_lines()]

    def certify(self, theorem: Theorem) -> None:
        """Record the certificate of `theorem`, which the verifier must accept.

        >>> from symarc.checks import Notation
        >>> Evidence().certify(Notation().state("Var(f) >= 0"))
        """
        try:
            self.certificates.append(theorem.certificate)
        except CertificateError as error:
            raise Unconfirmed(f"{theorem.formula}: {error}") from error
        evidence = "a proof of" if theorem.witness is None else "a counterexample to"
        self.note(f"The verifier accepts {evidence} formal statement {len(self.certificates)}.")
        self.steps += [f"  {line}" for line in theorem.outline]

    def record_certificate(self, certificate: Certificate, text: str) -> None:
        """Record the step `text` with its `certificate`, which the verifier must accept."""
        try:
            verify_certificate(certificate)
        except CertificateError as error:
            raise Unconfirmed(f"{text}: {error}") from error
        self.certificates.append(certificate)
        self.steps += [text] * bool(text)

    def uses(self, claim: Provable) -> None:
        """Cite another `claim`, whose own check must prove it. Its certificates are copied.

        >>> from symarc.checks import Notation, state_claim
        >>> Evidence().uses(state_claim("variance", "", Notation().state("Var(f) >= 0")))
        """
        _require_condition(f"{claim.id} is proved", bool(claim.proof_certificates))
        self.certificates += claim.proof_certificates
        self.note(f"By {claim.id}.")

    def sample[T](
        self, text: str, strategy: SearchStrategy[T], test: Callable[[T], object]
    ) -> None:
        """Run `test` on the examples of `strategy`, as `testing.search` does.

        >>> from symarc.testing import weights
        >>> Evidence(examples=5).sample("w ≥ 1", weights(2), lambda w: 1 / min(w))
        """
        self._record_outcome(text, lambda **budget: search(strategy, test, **budget))

    def holds[T](self, text: str, property: Property[T]) -> None:
        """Run a `property` of `symarc.testing`.

        >>> from symarc import Hamiltonian, testing
        >>> Evidence(examples=5).holds("dH/dt = 0", testing.conservation(Hamiltonian("Total(f)")))
        """
        self._record_outcome(text, property.run)

    def proved(self) -> Verdict:
        """Return "proved" if the verifier has accepted a proof of each step, or else "supported".

        Samples and observations are not steps of the proof.

        >>> from symarc.checks import Notation
        >>> (evidence := Evidence()).certify(Notation().state("Var(f) >= 0"))
        >>> evidence.proved().status
        'proved'
        >>> evidence.confirm("7 is odd", 7 % 2 == 1)
        >>> evidence.proved().status
        'supported'
        """
        _require_condition(
            "no exact step was made, and sampling never proves", self._has_exact_step
        )
        if self._has_uncertified_step:
            reason = "an exact step has no certificate; state it with Notation.state or Proof"
        elif any("witness" in certificate for certificate in self.certificates):
            reason = "a certificate is a counterexample"
        elif self._has_argument:
            reason = "a step is argued in words"
        else:
            return Verdict("proved")
        return Verdict("supported", steps=[f"Not proved: {reason}."])

    def refuted(self, witness: object) -> Verdict:
        """Return the verdict of a check whose exact steps refute the claim at `witness`.

        >>> (evidence := Evidence()).confirm("9 is not prime", 9 % 3 == 0)
        >>> evidence.refuted(9).witness
        9
        """
        _require_condition("no exact step confirms the witness", self._has_exact_step)
        return Verdict("refuted", witness=witness)

    def supported(self) -> Verdict:
        """Return the verdict of a check that held on samples or instances."""
        _require_condition("nothing was checked", self._has_exact_step or self._has_observation)
        return Verdict("supported")

    def accept_verdict(self, verdict: Verdict) -> Verdict:
        """Return the `verdict` that a check ends with, as far as its certificates justify it."""
        if verdict.certificate is not None and verdict.certificate not in self.certificates:
            self._record_verdict(verdict, "")
        if verdict.status != "proved":
            return verdict
        justified = self.proved()
        return replace(verdict, status=justified.status, steps=[*verdict.steps, *justified.steps])

    @property
    def _has_exact_step(self) -> bool:
        return bool(self.certificates) or self._has_uncertified_step

    def _record_verdict(self, verdict: Verdict, text: str) -> None:
        if verdict.certificate is None:
            raise Unconfirmed(f"{verdict.headline}; the verdict has no certificate")
        self.record_certificate(verdict.certificate, text)

    def _confirm_equal(self, text: str, left: sp.Expr, right: sp.Expr) -> None:
        if left != right:
            with suppress(CertificateError):
                self.certificates.append(Theorem(state_identity(left, right)).certificate)
                return
        if (gap := left - right).has(sp.Float) or sp.simplify(gap) != 0:
            raise Unconfirmed(f"{text}; left to show, exactly: {format_truncated(gap, 300)} = 0")
        self._has_uncertified_step = True

    def _record_outcome(self, text: str, run: Callable[..., Outcome]) -> None:
        if not self.examples:
            return
        outcome = run(seed=self.seed, examples=self.examples)
        if outcome.status != "supported":
            self.note(f"Failed: {text}")
            raise CheckStopped(outcome)
        for name, ratio in outcome.slack.items():
            bound = text if len(outcome.slack) == 1 else name
            self.slack[bound] = max(float(ratio), self.slack.get(bound, float(ratio)))
        skipped = f", {outcome.skipped} not decided" if outcome.skipped else ""
        self.observe(f"{text}: no violation in {outcome.scope}{skipped}.", True)


def _require_condition(text: str, holds: Condition) -> None:
    if not isinstance(holds, bool | np.bool_ | sp.logic.boolalg.Boolean):
        raise InputError(
            f"{format_truncated(text)} was given {format_truncated(holds)}; give a condition"
        )
    if not (holds is sp.true or holds is True or holds is np.True_):
        raise Unconfirmed(text)
