"""Which columns of a file of triples are the head, the relation and the tail."""

import pytest

import neembed as ne


@pytest.fixture
def read(tmp_path):
    def triples(text, **options):
        (path := tmp_path / "triples.tsv").write_text(text.replace(" ", "\t"))
        table = ne.read_graph(path, format="triples", **options).to_pandas()
        return {" ".join(map(str, row)) for row in table[["source", "relation", "target"]].to_numpy()}

    return triples


def test_a_word_above_numbers_is_no_header(read):
    rows = ["ann knows bob", "ann born 1980", "bob born 1990"]
    assert read("\n".join(rows), id_type="string") == set(rows)


@pytest.mark.parametrize(
    "text",
    [
        "h t r\n1 2 7\n2 3 8",
        "P S O\n7 1 2\n8 2 3",
        "e1 e2 rel\n1 2 7\n2 3 8",
        "one two three\n1 7 2\n2 8 3",
        "source metaedge target\n1 7 2\n2 8 3",
        "head tail kind\n1 2 7\n2 3 8",
        "head rel_name tail type\n1 7 2 x\n2 8 3 y",
        "head note tail relation\n1 x 2 7\n2 y 3 8",
    ],
)
def test_names_decide(read, text):
    assert read(text) == {"1 7 2", "2 8 3"}


def test_relations_that_may_come_last_are_refused(read):
    text = "\n".join(f"{i} {(i + 7) % 50} {i % 3}" for i in range(50))
    with pytest.raises(ne.InputError, match="last column may hold the relations"):
        read(text)
    assert "4 1 11" in read(text, source=0, relation=2, target=1)
