"""Damaged certificates and files are rejected, and so are proofs of other statements."""

import copy
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from symarc import Hamiltonian, limits, prove_statement
from symarc.cli import main
from symarc.verifier.certificates import load_certificate, verify_certificate
from symarc.verifier.errors import CertificateError

# Each true statement, its declarations, and changes to its text that make it false.
THEOREMS = [
    (
        "Expect(log(P/q)) >= 0",
        {"q": "probability"},
        [(">= 0", "> 0"), ("probability", "positive vector"), ("P/q", "q/P")],
    ),
    (
        "Expect(f)**p <= Expect(f**p)",
        {"f": "positive", "p": "p >= 1"},
        [("p >= 1", "p >= 0.99"), ("simplex", "positive"), ("<=", ">=")],
    ),
    (
        "Cov(f, g)**2 <= Var(f)*Var(g)",
        {"g": "vector"},
        [("<= Var", "<= 0.99*Var"), ("<=", "=="), ("Var(g)", "Var(f)")],
    ),
    (
        "Expect(f)*Expect(1/f) <= 25/16",
        {"f": "1 <= f <= 4"},
        [("25/16", "1.56"), ("<= 4", "<= 4.01"), ("1 <= f", "0 < f")],
    ),
]


@pytest.fixture(scope="module")
def gibbs():
    return prove_statement(THEOREMS[0][0], q="probability").certificate


def run_command(capsys, *arguments):
    with pytest.raises(SystemExit) as exit_info:
        main([str(argument) for argument in arguments])
    output = capsys.readouterr()
    return exit_info.value.code, output.out + output.err


def list_paths(node, path=()):
    children = (
        node.items()
        if isinstance(node, dict)
        else enumerate(node)
        if isinstance(node, list)
        else ()
    )
    return [path, *(x for key, child in children for x in list_paths(child, (*path, key)))]


def mutate(certificate, rng, root):
    """Delete or replace one value under the key `root`, or change one character of it."""
    mutant = parent = copy.deepcopy(certificate)
    *keys, last = root, *rng.choice(list_paths(certificate[root]))
    for key in keys:
        parent = parent[key]
    old, choice = parent[last], rng.random()
    if choice < 0.25:
        del parent[last]
    elif isinstance(old, str) and old and choice < 0.8:
        index = rng.randrange(len(old))
        parent[last] = old[:index] + rng.choice([*"-+*/012xfP<>() ", ""]) + old[index + 1 :]
    else:
        parent[last] = rng.choice(
            [None, True, -1, 2, 1.5, "", "0", "evident", [], {}, [[]], [{}], ["x"]]
        )
    return mutant


@pytest.mark.parametrize(("statement", "declarations", "changes"), THEOREMS)
def test_proof_and_its_mutants_prove_no_false_variant(statement, declarations, changes):
    certificate, rng = prove_statement(statement, **declarations).certificate, random.Random(0)
    assert verify_certificate(certificate).status == "proved"
    for old, new in changes:
        changed = json.loads(json.dumps(certificate["statement"]).replace(old, new))
        assert changed != certificate["statement"]
        false = certificate | {"statement": changed}
        for candidate in false, *(mutate(false, rng, "proof") for _ in range(15)):
            with pytest.raises(CertificateError):
                verify_certificate(candidate)


def test_witness_refutes_no_true_variant():
    certificate = Hamiltonian("log(Total(P**2))").convex_in_P().certificate
    assert verify_certificate(certificate).status == "refuted"
    true, rng = copy.deepcopy(certificate), random.Random(0)
    true["statement"]["formula"] = "Total(P**2)"
    for candidate in true, *(mutate(true, rng, "witness") for _ in range(200)):
        with pytest.raises(CertificateError):
            verify_certificate(candidate)


@pytest.mark.parametrize("root", ["statement", "proof"])
def test_mutant_raises_only_certificate_error(gibbs, root):
    rng, rejected_count = random.Random(1), 0
    for _ in range(300):
        try:
            verify_certificate(mutate(gibbs, rng, root))
        except CertificateError:
            rejected_count += 1
    assert rejected_count > 200  # the others change what the proof does not depend on


def test_proof_on_an_empty_scope_is_rejected(gibbs):
    empty = copy.deepcopy(gibbs)
    empty["statement"]["where"] = ["Total(q) > 1"]
    with pytest.raises(CertificateError, match="the point violates"):
        verify_certificate(empty)


def set_formula(text):
    return lambda certificate: json.dumps(
        certificate | {"statement": certificate["statement"] | {"formula": text}}
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: json.dumps(x)[:-9], "not valid JSON"),
        (lambda x: "", "not valid JSON"),
        (lambda x: "[]", "expected a JSON object"),
        (lambda x: json.dumps(x | {"format": "symarc-run"}), "the format must be"),
        (lambda x: json.dumps(x | {"version": 2}), "upgrade symarc"),
        (lambda x: json.dumps(x | {"witness": {}}), "either a proof or a witness"),
        (lambda x: json.dumps(x)[:-1] + ', "version": 1}', "repeats a key"),
        (lambda x: json.dumps(x)[:-1] + ', "x": ' + "[" * 300 + "]" * 300 + "}", "nested deeper"),
        (lambda x: "[" * 1_000_000, "nested too deeply"),
        (set_formula("-" * 5000 + "f >= 0"), "nested too deeply|cannot parse"),
        (set_formula("f+" * 200_000 + "f >= 0"), "length limit"),
        (set_formula("Var(" * 30 + "f" + ")" * 30 + " >= 0"), "size limit"),
        (set_formula("(f + P + q + 1)**999 >= 0"), "too large"),
        (set_formula("sinh(" * 40 + "f" + ")" * 40 + " >= 0"), "size limit"),
        (set_formula("9**9**9**9 >= f"), "too large"),
        (set_formula("__import__('os').abort() >= 0"), "unsupported"),
    ],
)
def test_damaged_file_is_refused(gibbs, damage, message, tmp_path):
    (path := tmp_path / "damaged.json").write_text(damage(gibbs))
    with pytest.raises(CertificateError, match=message):
        verify_certificate(load_certificate(path))


def test_oversized_file_is_refused(tmp_path):
    with (path := tmp_path / "large.json").open("wb") as file:
        file.truncate(limits.CERTIFICATE_BYTES + 1)
    with pytest.raises(CertificateError, match="exceeds the limit"):
        load_certificate(path)


def test_certificate_of_version_1_is_accepted():
    path = Path(__file__).parents[1] / "data/certificate-version-1.json"
    assert verify_certificate(load_certificate(path)).status == "proved"


def test_commands_write_and_check_certificates(tmp_path, capsys):
    proof, witness = tmp_path / "proof.json", tmp_path / "witness.json"
    bounded = "--let", "f=0 <= f <= 1", "--assume", "Expect(f) == 1/4"
    assert run_command(capsys, "prove", "Var(f) <= 3/16", *bounded, "-o", proof)[0] == 0
    assert run_command(capsys, "prove", "-Var(f) >= -1/6", *bounded, "-o", witness)[0] == 1
    status, output = run_command(capsys, "verify", tmp_path)
    assert status == 0
    assert f"{proof}: proved\n  statement: 3/16 - (Total(P*f**2) - Total(P*f)**2) >= 0" in output
    assert f"{witness}: refuted" in output and "Total(P*f) - 1/4 == 0" in output
    proof.write_text(proof.read_text().replace("<= 3/16", "<= 1/6"))
    status, output = run_command(capsys, "verify", proof, witness, tmp_path / "absent.json")
    assert (status, output.count("rejected:"), output.count("refuted")) == (1, 2, 1)


def test_undecided_statement_writes_no_file(tmp_path, capsys):
    status, output = run_command(capsys, "prove", "log(f) <= f", "-o", tmp_path / "a.json")
    assert (status, [*tmp_path.iterdir()]) == (1, [])
    assert "was not written" in output
    assert run_command(capsys, "verify", tmp_path)[0] == 2


def test_verify_loads_neither_sympy_nor_the_prover(gibbs, tmp_path):
    (path := tmp_path / "gibbs.json").write_text(json.dumps(gibbs))
    blocked = "sympy", "symarc.prover", "symarc.search", "symarc.decide", "symarc.symbolic"
    code = f"import sys; sys.modules.update(dict.fromkeys({blocked}))\n"
    code += "from symarc.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "verify", path], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.splitlines()[:1]) == (0, [f"{path}: proved"]), done.stderr
