from pathlib import Path

from symarc import prove_statement


def save(path, statement, **declarations):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    verdict = prove_statement(statement, **declarations)
    verdict.save_certificate(path)
    return verdict


def test_each_proof_is_exported_under_its_name(symarc):
    square = save("proofs/square.json", "f**2 >= 0")
    save("proofs/more/lemma-1.json", "exp(f) > 0")
    save("proofs/false.json", "f > 0")
    output = symarc("verify proofs --coq-directory out/coq")
    assert {str(x) for x in Path("out").rglob("*.v")} == {
        "out/coq/square.v",
        "out/coq/more/lemma-1.v",
    }
    assert Path("out/coq/square.v").read_text("utf-8") == square.to_coq()
    assert "coqc out/coq/square.v" in output
    assert "coqtop -batch -l out/coq/more/lemma-1.v" in output


def test_refused_export_fails_after_the_others_are_written(symarc):
    save("a.json", "loggamma(f)**2 >= 0", f="positive")
    save("b.json", "f**2 >= 0")
    output = symarc("verify a.json b.json --coq-directory coq", status=1)
    assert "not exported to Coq: Coq's libraries have no loggamma" in output
    assert [x.name for x in Path("coq").iterdir()] == ["b.v"]


def test_two_proofs_with_one_name_are_refused(symarc):
    save("a/bound.json", "f**2 >= 0")
    save("b/bound.json", "exp(f) > 0")
    assert "a/bound.json and b/bound.json would both be exported to bound.v" in symarc(
        "verify a b --coq-directory coq", status=2
    )
    assert not Path("coq").exists()


def test_export_does_not_replace_its_certificate(symarc):
    save("bound.v", "f**2 >= 0")
    certificate = Path("bound.v").read_text("utf-8")
    assert "would replace the certificate" in symarc("verify bound.v --coq-directory .", status=2)
    assert Path("bound.v").read_text("utf-8") == certificate
