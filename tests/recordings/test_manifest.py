import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lipwire.errors import InputError
from lipwire.recordings.manifest import Take, append_take, read_background, read_takes
from lipwire.text import safe_file_name
from support import fuzzed

CLEAN = "path,speaker,text\ntakes/a.wav,José,lamp on\ntakes/불.wav,,불\n"
SAVED = {
    "clean": CLEAN,
    "semicolons": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace("\n", ";;\r\n"),
    "tabs": CLEAN.replace(",", "\t").rstrip(),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": 'My "takes, 3 May\n,,\n' + CLEAN + ",,\n\npath,speaker,text\n",
    "columns": 'Note, TEXT ,Path,Speaker\nx, "Lamp  On." , takes/a.wav , José\n,불,takes/불.wav\n',
    "windows": CLEAN.replace("takes/a", ".\\Takes\\A").replace("takes/", "C:\\Users\\Ana\\Project\\takes\\"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "project"
    touch(folder, "takes/a.wav", "takes/불.wav")

    def write(source):
        (folder / "takes.csv").write_bytes(source.encode())
        return folder / "takes.csv"

    return write


def rows(manifest, split="train"):
    takes = read_takes(manifest, split)
    return [(take.path.relative_to(manifest.parent).as_posix(), take.speaker, take.text) for take in takes]


@pytest.mark.parametrize("style", SAVED)
def test_any_saved_manifest_reads_and_grows_like_a_clean_one(write, style):
    manifest = write(SAVED[style])
    expected = [("takes/a.wav", "José", "lamp on"), ("takes/불.wav", "", "불")]
    assert rows(manifest) == rows(manifest, "test") == expected

    append_take(manifest, Take(manifest.parent / "takes/a.wav", "=Ben", 'a;b,"c"'))
    assert rows(manifest) == [*expected, ("takes/a.wav", "=Ben", 'a;b,"c"')]
    assert manifest.read_bytes().decode("utf-8-sig").startswith(SAVED[style].removeprefix("\ufeff"))


def test_splits_and_places(write):
    manifest = write("path,text,split\ntakes/a.wav,a,Train\n\ntakes/a.wav,b,test\nabsent.wav,c,skip\n")
    assert [(take.text, take.place) for take in read_takes(manifest, "test")] == [("b", "takes.csv row 4")]
    assert [take.text for take in read_takes(manifest, "train")] == ["a"]


def test_all_problems_come_at_once(write):
    lines = [
        "path,text,split",
        "absent.wav,a,train",
        ",a,train",
        "takes/a.wav,a,trian",
        "takes/a.wav,a,b,train",
    ]
    lines += [
        "takes/a.wav,#NAME?,train",
        "x" * 5000 + ",a,train",
        'takes/a.wav,"a,train',
        "takes/a.wav,b,train",
    ]
    with pytest.raises(InputError) as refusal:
        read_takes(write("\n".join(lines)), "train")
    causes = ["no file", "path is empty", "'trian'", "more cells", "spreadsheet error", "no file", "quote"]
    problems = str(refusal.value).splitlines()[1:]
    for number, (problem, cause) in enumerate(zip(problems, causes, strict=True), start=2):
        assert f"row {number}: " in problem and cause in problem


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "no header"),
        ("path,text\n", "lists no recordings"),
        ("path\ntakes/a.wav", "no text column"),
        ("path,speaker,transcript\ntakes/a.wav,ana,on", "no text column"),
        ("path,speakers,text\ntakes/a.wav,ana,on", "no speaker column"),
        ("path,text,Text\n", "two columns"),
        ("path,text\nC:\\Elsewhere\\takes\\a.wav,on", "no file"),
    ],
)
def test_an_ambiguous_manifest_is_refused(write, source, message):
    with pytest.raises(InputError, match=rf"takes\.csv.*{message}"):
        read_takes(write(source), "train")


@fuzzed
@example(at=17, cut=0, inserted="\r~\0")
@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(max_size=4) | st.text('",;\t\r\n\0\\/~:.'))
def test_no_edit_gives_a_traceback(write, at, cut, inserted):
    try:
        takes = read_takes(write(CLEAN[:at] + inserted + CLEAN[at + cut :]), "train")
    except InputError as error:
        assert "takes.csv" in str(error)
    else:
        assert all(take.path.is_file() for take in takes)


def test_a_folder_with_strays(tmp_path):
    korean, awkward = unicodedata.normalize("NFD", "불 켜"), safe_file_name("../x")
    touch(tmp_path, "Stop/1.WAV", f"{korean}/1.mp4", f"{awkward}/1.opus")
    touch(tmp_path, ".DS_Store", "Stop/._1.WAV", "Stop/Thumbs.db", "__MACOSX/Stop/1.wav", "notes.txt")
    (tmp_path / "Stop" / "loop").symlink_to(tmp_path)
    assert [take.text for take in read_takes(tmp_path, "test")] == ["../x", "stop", "불 켜"]

    touch(tmp_path, "loose.wav", "ana/go/1.wav")
    with pytest.raises(InputError, match=r"(?s)ana/go/1\.wav.*loose\.wav"):
        read_takes(tmp_path, "train")
    assert len(read_background(tmp_path)) == 5


def test_background_from_a_file_or_a_list_of_paths(write):
    manifest = write("path\ntakes/a.wav\n")
    clip = manifest.parent / "takes/a.wav"
    assert read_background(manifest) == read_background(clip) == [clip]


def test_writers_at_the_same_time_lose_no_row_and_write_no_formula(tmp_path):
    touch(tmp_path, "-a.wav")
    texts = [f"=1+{number}" for number in range(20)]
    manifest = tmp_path / "manifest.csv"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: append_take(manifest, Take(tmp_path / "-a.wav", "@ana", text)), texts))
    assert sorted(take.text for take in read_takes(tmp_path, "train")) == sorted(texts)
    assert "'-a.wav,'@ana,'=1+0,train" in manifest.read_text().splitlines()


@pytest.mark.parametrize(
    ("source", "message"), [("path,text\n", "no speaker column"), ('path,speaker,text\nx,y,"z\n', "quote")]
)
def test_a_row_that_would_not_read_back_is_not_written(write, source, message):
    manifest = write(source)
    with pytest.raises(InputError, match=message):
        append_take(manifest, Take(manifest.parent / "takes/a.wav", "ana", "on"))
    assert manifest.read_text() == source
