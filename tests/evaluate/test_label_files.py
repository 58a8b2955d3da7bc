import pytest

from neembed import InputError
from neembed.evaluate.label_files import LabelFile, read_labels

NODES = {"0", "1", "2", "#tag", "user"}
CLEAN = [("0", "Mr. Hi"), ("1", "Officer"), ("1", "Mr. Hi"), ("2", "Officer")]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "labels.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        labels, notes = read_labels(str(path), NODES, LabelFile(**options))
        return list(labels.items()), " ".join(notes)

    return read


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("", "{id},{label}\n"),
        ("", "{id}\t{label}\n"),
        ("id,label\n", "{id}.0,{label}\n"),
        ("", '{id}  "{label}"\n'),
        ("\ufeffid;faction\r\n", "{id}; {label} \r\n\r\n"),
        ("Mitglied,Verein,,\n", "{id},{label},,\n"),
        ("sep=;\nKarate club, 1977\nExported;today\n\nid;faction\n", "{id};{label}\n"),
        ("# who joined what\n# id,faction\n", "{id},{label}\n# checked\n"),
        ("label,member\n", "{label},{id}\n"),
        ("name,class,Node ID\n", '"Doe, J",{label},{id}\n'),
        (",member,faction\n", "{number},{id},{label}\n"),
        ('"id" "faction"\n', '"{number}" {id} "{label}"\n'),
        ("", "id,faction\n{id},{label}\n"),
    ],
)
def test_files_as_people_save_them(read, top, row):
    text = top + "".join(row.format(id=id, label=label, number=at) for at, (id, label) in enumerate(CLEAN, 1))
    assert read(text)[0] == CLEAN


@pytest.mark.parametrize(("top", "end"), [(",0", ""), (",class,age", ",30"), ("Unnamed: 0,label", "")])
def test_a_saved_index_of_integers_holds_ids_only_if_the_user_says_so(read, top, end):
    text = "\n".join([top, *(f"{id},{label}{end}" for id, label in CLEAN)])
    with pytest.raises(InputError, match=r"may only number the rows.*id_column=0"):
        read(text)
    assert read(text, id_column=0)[0] == CLEAN
    assert read(f"{top}\nuser,a{end}\n")[0] == [("user", "a")]


def test_rows_that_might_pass_for_a_header_or_a_comment_are_kept(read):
    assert read("stranger,a\n0,a\n")[0] == [("stranger", "a"), ("0", "a")]
    assert read("#tag,a\n#stranger,b\n")[0] == [("#tag", "a"), ("#stranger", "b")]


def test_options_settle_doubts(read):
    assert read("user,group_name\n0,a\n", header=True)[0] == [("0", "a")]
    assert read("user,city\n0,a\n", header=False)[0] == [("user", "city"), ("0", "a")]
    assert read("a,b,c\nx,0,é\n".encode("cp1252"), id_column=1, label_column="C", encoding="cp1252")[0] == [("0", "é")]


def test_notes_name_what_was_guessed_or_skipped(read):
    labels, notes = read("id,group,city\n0,NA,x\n1,,y\n2,Ohio,z\nuser,ohio,z\n")
    assert labels == [("0", "NA"), ("2", "Ohio"), ("user", "ohio")]
    for part in ("labels from 'group'", "Not used: 'city'", "1 row with no label", "Took 'NA'", "'ohio'"):
        assert part in notes


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "holds no labels"),
        ("id,label\n", {}, "holds no labels"),
        ("0\n1\n", {}, "needs a column of ids and another"),
        ("id,label\n0,a\n1,a,b\n", {}, "line 3: found 3 fields .*not 2"),
        ("id,state,city\n0,a,b\n", {}, "does not show which column.*label_column='state'.*label_column='city'"),
        ("0 a b\n1 a b\n", {}, "does not show which column"),
        ("id,label\n0,a\n,b\n", {}, "line 3: the id is missing"),
        ('id,label\n0,"a\n1,b\n', {}, "line 2: a quote is not closed"),
        ('id,label\n0,"a\n1,b"\n', {}, "line 2: a quote is not closed"),
        ("user,city\n0,a\n", {}, "line 1: .* may be a header"),
        ("id,label\n0,a\n", {"label_column": "club"}, r"no column 'club'.*\n  id \| label"),
        ("id,label\n0,a\n", {"id_column": 0, "label_column": 0}, "a column of ids and another"),
        (b"0,caf\xe9\n", {}, "name its encoding"),
    ],
)
def test_bad_files(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)
