import pytest

from kenpin.errors import KenpinError
from kenpin.formats import read
from kenpin.formats.spreadsheet import csv_lines
from tests.support.annotation_files import objects, save

HEADER = "image,label,x1,y1,x2,y2\n"
CLEAN = f"{HEADER}a.jpg,みかん,10.5,20,1110.5,220\n"
SPELLINGS = {
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": "sep=;\nimage;label;x1;y1;x2;y2\na.jpg;みかん;10,5;20;1.110,5;220",
    "title and blanks": f'Labels, March\n\n{HEADER},,,,,\n a.jpg , みかん ,10.5,20,"1,110.5",220\n{HEADER}',
    "other order": "Y Max,X Max,Class,File Name,X Min (px),Y Min\n220,1110.5,みかん,a.jpg,10.5,20",
    "size": 'filename,class,x,y,width,height\na.jpg,みかん,10.5,20,"1,100",200',
    "centre": "image,label,x_center,y_center,w,h\na.jpg,みかん,560.5,120,1100,200",
    "japanese": "ファイル名,ラベル,Ｘ,Ｙ,幅,高さ\na.jpg,みかん,１０.５,20,1100,200",
    "fractions": "image,label,x1,y1,x2,y2,width,height\na.jpg,みかん,0.00525,0.02,0.55525,0.22,2000,1000",
    "total": f"{CLEAN}Total,,10.5,20,1110.5,220\nChecked in March\n",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, name):
    found = read(save(tmp_path, {"a.csv": SPELLINGS[name]}))
    assert [each.image for each in found.answers] == ["a.jpg"]
    assert objects(found) == [("みかん", [10.5, 20, 1110.5, 220])]


def test_three_decimals_are_not_thousands(tmp_path):
    found = read(save(tmp_path, {"a.csv": f"{HEADER}a.jpg,x,1.250,2.000,30.125,40.000"}))
    assert found.boxes.tolist() == [[1.25, 2, 30.125, 40]]


def test_a_row_without_a_box_is_an_empty_answer(tmp_path):
    found = read(save(tmp_path, {"a.csv": "image,annotator,label,x1,y1,x2,y2,score\na.jpg,a,x,1,2,3,4,50%\na.jpg,b"}))
    assert ([each.annotator for each in found.answers], found.scores.tolist()) == (["a", "b"], [0.5])


def test_a_name_kept_from_being_a_formula_is_read_back(tmp_path):
    table = b"".join(csv_lines([HEADER.strip().split(","), ["=a.jpg", "+x", 1, 2, 3, 4]]))
    found = read(save(tmp_path, {"a.csv": table}))
    assert (found.answers[0].image, found.label_names) == ("=a.jpg", ("+x",))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'{HEADER}a.jpg,x,10,20,"1,110",220', "line 2: x2 is 1,110, and nothing shows"),
        (f"{HEADER}a.jpg,x,10,20,1.110,220", "line 2: x2 is 1.110, and nothing shows"),
        (f"{HEADER}a.jpg,x,10,5,20,110,220", "line 2: it has more cells"),
        (f"{CLEAN}a.jpg,x,,20,110,220", "line 3: x1 is missing"),
        (f"{CLEAN},x,10,20,110,220", "line 3: it names no image"),
        ("a.jpg,10,20,110,220,x", "Name the columns"),
        ("image,label,label,x1,y1,x2,y2", 'two columns are called "label"'),
        (CLEAN.encode("cp932"), "CSV UTF-8"),
    ],
    ids=range(8),
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(KenpinError, match=message):
        read(save(tmp_path, {"a.csv": content}))
