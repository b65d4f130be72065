"""Whatever a file holds, reading it works or gives our one error; and it opens no network address."""

import contextlib
import json
import socket
import struct
from pathlib import Path

import pytest
from helpers import ffmpeg, make_dataset, pan, square
from hypothesis import given, settings
from hypothesis import strategies as st

import olives
from olives import OlivesError
from olives.annotations.boxes import read_boxes
from olives.annotations.desk import Desk
from olives.core.methods import Method
from olives.datasets.manifest import read_manifest
from olives.datasets.schema import read_record
from olives.media.images import encode_image
from olives.media.mask_formats import read_mask_file
from olives.media.masks import encode_mask
from olives.media.span import frame_at
from olives.media.timecode import parse_rate
from olives.media.vis import read_vis
from olives.trackers.prompts import from_clicks

PIECES = [
    b"",
    b"\0",
    b"-1",
    b"1e999",
    b"9" * 5000,
    b"nan",
    b'"',
    b",",
    b"\n",
    b"[" * 5000,
    b"{}",
    b"null",
    b"\xff",
    b"..",
    b":",
]


def spoiled(content):
    """With a few stretches of it replaced."""
    change = st.tuples(st.integers(0, len(content)), st.integers(0, 6), st.sampled_from(PIECES) | st.binary(max_size=4))

    def apply(changes):
        data = content
        for at, length, piece in changes:
            data = data[:at] + piece + data[at + length :]
        return data

    return st.lists(change, min_size=1, max_size=3).map(apply)


def fuzz(name, content, read, examples=150):
    Path(name).write_bytes(content)
    read(Path(name))

    @settings(max_examples=examples)
    @given(spoiled(content))
    def check(data):
        Path(name).write_bytes(data)
        with contextlib.suppress(OlivesError):
            read(Path(name))

    check()


@pytest.mark.parametrize("kind", [".png", ".dpx", ".exr", ".tif", ".jpg"])
def test_pictures(kind):
    fuzz(f"a{kind}", encode_image(pan(1, 8, 8)[0], kind, deep=True), lambda path: olives.open_clip(path).frame(0))


def test_masks():
    fuzz("a.png", encode_mask(square(1, 1, 3, size=(8, 8))), read_mask_file)


def test_tables_and_json():
    make_dataset("d", {"a": {"nd": 1.8, "objects": {"1": "cat"}, "clips": [{"start": 0, "stop": 4}]}}, frames=4)
    manifest = (
        b"low,normal,nd,crop,offset,start,fps,transfer,split\nd/low/a,d/normal/a,1.8,64x32+1+2,-3,0:00.04,25,vlog,val\n"
    )
    fuzz("takes.csv", manifest, read_manifest)
    with Desk(olives.open_dataset("d")) as desk:
        fuzz("b.csv", b"sequence,frame,object,x0,y0,x1,y1\na,1,2,3,4,50.5,60\n", lambda path: read_boxes(path, desk))
    exported = olives.export_masks("d", "out.json").read_bytes()
    fuzz("vis.json", exported, lambda path: [masks.read(name) for masks in read_vis(path) for name in masks.names], 300)
    fuzz("d/dataset.json", Path("d/dataset.json").read_bytes(), lambda path: read_record(path.parent))


@pytest.mark.parametrize(
    ("text", "parse"),
    [
        ("00:00:00:01", lambda text: frame_at(olives.open_clip(pan(2)), text)),
        ("1:02.5", lambda text: frame_at(olives.open_clip(pan(2)), text)),
        ("30000/1001", parse_rate),
        ("3:1:10,20.5,30,40", lambda text: from_clicks([text], [], [])),
        ("A=python:a.py:Net(1, b=[2]) window=3", lambda text: Method.parse(text, "enhancer", ["fast"])),
        ("cmd:ls 'a b' {input} {output}", lambda text: Method.parse(text, "enhancer", ["fast"])),
    ],
)
def test_options(text, parse):
    fuzz("text", text.encode(), lambda path: parse(path.read_text(errors="replace")))


def test_a_huge_picture_is_refused_by_its_header():
    data = bytearray(encode_image(pan(1)[0], ".jpg"))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 20_000, 20_000)
    Path("a.jpg").write_bytes(data)
    video = {"id": 1, "width": 10**6, "height": 10**6, "file_names": ["a/0.png"]}
    Path("a.json").write_text(json.dumps({"videos": [video], "annotations": []}))
    for read, name in ((olives.open_clip, "a.jpg"), (read_vis, "a.json")):
        with pytest.raises(OlivesError, match=f"{name}: .*the limit is 268,435,456 pixels"):
            read(Path(name))


def test_no_address_in_a_file_is_opened():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        files = {
            "hls.mp4": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n",
            "concat.mov": f"ffconcat version 1.0\nfile '{address}'\n",
            "list.m3u8": f"#EXTM3U\n#EXTINF:1,\n{address}\n",
            "takes.csv": f"low,normal\n{address},{address}\n",
        }
        for name, text in files.items():
            Path(name).write_text(text)
        jobs = [lambda name=name: olives.enhance(name, "out") for name in (*files, address)]
        jobs += [lambda: olives.build("takes.csv", "built"), lambda: olives.check("takes.csv")]
        for job in jobs:
            with pytest.raises(OlivesError):
                job()
        (make_dataset("d") / "dataset.json").write_text(json.dumps({"sequences": {address: {}}}))
        assert olives.check("d").findings
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_name_stays_text_in_every_table_and_in_a_programs_arguments():
    name = "=1+1 <script>$(touch made) \\input{x}_%&"
    for side in ("normal", "low"):
        Path("d", side).mkdir(parents=True)
        ffmpeg("-f lavfi -i testsrc2=s=96x64:d=0.08", Path("d", side, f"{name}.mp4"))
    method = f"{name[1:].replace(chr(92), '')}=cmd:cp -r {{input}}/. {{output}}"
    assert not olives.bench("d", "out", enhancers=method, segmenters="none").failed and not Path("made").exists()
    assert "<script>$(" not in Path("out/report.html").read_text() and f"'{name}" in Path("out/results.csv").read_text()
    assert r"\_\%\&" in Path("out/results.tex").read_text()
