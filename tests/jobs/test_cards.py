"""From a camera's card to an editor's timeline."""

import json
import subprocess
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
from helpers import cli, darken, decoded, ffmpeg, load, pan, probe, save_frames, sound, square, times, visible

import olives

STILL = f"python:{Path(__file__).with_name('their_trackers.py')}:Still"
WHEN = "2026-05-04T03:02:01.000000Z"


def tags(path):
    """Of the file and all of its streams."""
    words = ["ffprobe", "-v", "error", "-show_entries", "format_tags:stream_tags", "-of", "json", path]
    found = json.loads(subprocess.check_output(words))
    return {key: value for part in (*found["streams"], found["format"]) for key, value in part.get("tags", {}).items()}


def camera_clip(name, codec):
    tones = "-f lavfi -i sine=440:r=48000:d=1 -f lavfi -i sine=880:r=48000:d=1 -map 0 -map 1 -map 2 -c:a pcm_s24le"
    notes = (
        f"-timecode 01:00:59;20 -metadata creation_time={WHEN} -metadata reel_name=A001 -metadata:s:v reel_name=A001"
    )
    ffmpeg("-f lavfi -i testsrc2=s=256x144:r=30000/1001:d=1", tones, notes, "-pix_fmt yuv422p10le -c:v", codec, name)


@pytest.mark.parametrize(
    ("source", "output"), [("a.mov", "b.mov"), ("a.mxf", "b.mov"), ("a.mxf", "b.mxf"), ("a.mov", "b.mp4")]
)
def test_a_clip_keeps_what_an_editor_relinks_by(source, output):
    camera_clip(source, "dnxhd -profile:v dnxhr_hqx")
    olives.enhance(source, output, method="none")
    kept, (video,) = tags(output), probe(output)
    assert kept["timecode"] == "01:00:59;20" and kept.get("reel_name") == (None if output == "b.mp4" else "A001")
    assert WHEN in (kept.get("creation_time"), kept.get("modification_date"))
    assert video["r_frame_rate"] == "30000/1001" and len(times(output)) == 30 and len(probe(output, streams="a")) == 2
    assert np.corrcoef(sound(output)[800:7000], sound(source)[800:7000])[0, 1] > 0.99


def test_a_cut_by_timecode_and_its_mattes_start_on_that_timecode_frame_for_frame():
    camera_clip("a.mov", "prores_ks")
    cut = {"start": "01:01:00;02", "end": "01:01:00;07"}  # ;00 and ;01 are dropped, so this is frames 10 to 14
    olives.enhance("a.mov", "b.mov", method="none", **cut)
    mask = square(20, 20, 40, size=(144, 256)) + square(150, 60, 40, 2, size=(144, 256))
    olives.segment("a.mov", "masks", masks=mask, method=STILL, alpha="matte.mov", **cut)
    assert visible("masks")[0] == "masks/00010.png"
    for path in ("b.mov", "matte-1.mov", "matte-2.mov"):
        assert (tags(path)["timecode"], tags(path)["reel_name"]) == ("01:01:00;02", "A001") and times(path) == times(
            "b.mov"
        )
        assert np.abs(decoded(path, 256, 144).astype(int) - decoded("a.mov", 256, 144)[10:15]).mean() < 3
    with pytest.raises(olives.OlivesError, match="its timecode runs from 01:00:59;20 to 01:01:00;22"):
        olives.enhance("a.mov", "c.mov", start="02:00:00;00")


def test_cfr_repeats_frames_alike_in_the_picture_and_the_matte(clips):
    ffmpeg(
        "-i", clips / "ref.mp4", "-f lavfi -i sine=d=2 -vf select='lt(n,30)+not(mod(n,3))+eq(n,59)' -vsync vfr vfr.mp4"
    )
    olives.enhance("vfr.mp4", "out.mov", method="none", cfr=True)
    olives.segment("vfr.mp4", "masks", masks=square(9, 9, size=(240, 320)), method=STILL, alpha="matte.mov", cfr=True)
    shown = [at if at < 30 or at == 59 else at // 3 * 3 for at in range(60)]
    for path in ("out.mov", "matte.mov"):
        assert probe(path)[0]["avg_frame_rate"] == "30/1" and times(path)[:60] == pytest.approx(
            np.arange(60) / 30, abs=1e-4
        )
        assert (
            np.abs(decoded(path, 320, 240)[:60].astype(int) - decoded(clips / "ref.mp4", 320, 240)[shown])
            .mean((1, 2, 3))
            .max()
            < 4
        )
    assert len(sound("out.mov")) == pytest.approx(16000, abs=300) and times("out.mov") == times("matte.mov")


def photograph(path, image, orientation=1):
    exif = PIL.Image.Exif()
    exif.update({0x010F: "A maker", 0x0112: orientation, 0x8769: {0x9003: "2026:05:04 03:02:01", 0x927C: b"4 degrees"}})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(image).save(path, exif=exif, quality=98, icc_profile=b"a profile")


@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", [1, 2, 5, 6, 7, 8])
def test_a_still_keeps_its_exif_and_shows_the_same_way_up(kind, orientation):
    photograph("in.jpg", pan(1)[0], orientation)
    olives.enhance("in.jpg", f"out.{kind}", method="none")
    before, after = PIL.Image.open("in.jpg"), PIL.Image.open(f"out.{kind}")
    assert after.getexif()[0x010F] == "A maker" and after.getexif().get_ifd(0x8769) == before.getexif().get_ifd(0x8769)
    assert after.info["icc_profile"] == b"a profile" and (kind != "jpg" or after.info["exif"] == before.info["exif"])
    assert np.abs(np.array(PIL.ImageOps.exif_transpose(after), int) - PIL.ImageOps.exif_transpose(before)).mean() < 4


def test_a_16_bit_tiff_keeps_its_depth_and_its_camera():
    image = pan(1)[0].astype(np.uint16) * 251
    tifffile.imwrite("in.tif", image, extratags=[(0x010F, "s", 0, "A maker")])
    olives.enhance("in.tif", "out.tif", method="none")
    with tifffile.TiffFile("out.tif") as file:
        assert file.pages[0].tags["Make"].value == "A maker" and file.pages[0].dtype == np.uint16
    assert np.array_equal(planes := ffmpeg("-i out.tif -f rawvideo -pix_fmt rgb48le -"), image.tobytes()) and planes


def test_a_whole_card_and_then_only_what_is_new_or_failed():
    (dark,) = darken(pan(1))
    for folder in ("100MEDIA", "101MEDIA"):
        for at in (1, 2):
            photograph(f"card/DCIM/{folder}/IMG_{at}.JPG", dark)
    ffmpeg("-f lavfi -i testsrc2=s=96x64:d=0.2 -vf lutyuv=y=16+val/8 card/DCIM/100MEDIA/IMG_1.AVI")
    for name, content in {
        "100MEDIA/._IMG_1.JPG": b"\0\5",
        "100MEDIA/IMG_1.THM": b"",
        "101MEDIA/<b>.MP4": b"junk",
    }.items():
        Path("card/DCIM", name).write_bytes(content)
    result = cli("enhance", "card", "out")
    made = [f"out/DCIM/{folder}/IMG_{at}.JPG" for folder in ("100MEDIA", "101MEDIA") for at in (1, 2)]
    assert result.returncode == 2 and visible("out") == ["out/DCIM/100MEDIA/IMG_1.AVI", *made, "out/contact-sheet.html"]
    assert len({Path(path).read_bytes() for path in made}) == 1 and load(made[0]).mean() > 2 * dark.mean()
    sheet = Path("out/contact-sheet.html").read_text()
    assert sheet.count("<img") == 5 and "&lt;b&gt;.MP4" in sheet

    Path("card/DCIM/101MEDIA/<b>.MP4").unlink()
    photograph("card/DCIM/101MEDIA/IMG_3.JPG", dark)
    again = olives.enhance("card", "out")
    assert [clip.name for clip in again.clips if not clip.resumed] == ["DCIM/101MEDIA/IMG_3"] and not again.failed
    assert Path("out/contact-sheet.html").read_text().count("<img") == 6


def test_unrelated_pictures_are_each_enhanced_alone_and_colliding_names_stop_all_work():
    stills = [darken(pan(1, photo=photo))[0] for photo in ("coffee", "chelsea", "astronaut")]
    together = [frame.pixels for frame in olives.enhance(save_frames("in", stills), method="best")]
    assert np.array_equal(together, [next(olives.enhance(still, method="best")).pixels for still in stills])
    save_frames("in", [stills[0][:50]], ["small.png"])
    assert len(olives.enhance("in", "sizes").clips) == 4 and load("sizes/small.png").shape == (50, 96, 3)
    for name in ("a.MTS", "a.mp4"):
        ffmpeg(f"-f lavfi -i testsrc2=s=96x64:d=0.1 in/{name}")
    with pytest.raises(olives.OlivesError, match=r"both be written to a\.mp4"):
        olives.enhance("in", "out")
    assert not Path("out").exists()


def test_a_clip_whose_size_and_pixel_format_change_part_way():
    for at, shape in enumerate(["s=128x96 -pix_fmt yuv420p", "s=64x96 -pix_fmt yuv444p10le"]):
        ffmpeg(f"-f lavfi -i color=gray:d=0.2:{shape} -c:v libx264 -bf 0 -output_ts_offset {at * 0.2} {at}.ts")
    Path("in.ts").write_bytes(Path("0.ts").read_bytes() + Path("1.ts").read_bytes())
    olives.enhance("in.ts", "out.mp4")
    frames = decoded("out.mp4", 128, 96)
    assert len(frames) == 10 and np.abs(frames[:, 48, 64].astype(int) - 128).max() < 5 and frames[-1, 48, 5].max() < 10


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.avi"])
def test_salvage_keeps_what_can_be_decoded(clips, name):
    ffmpeg("-i", clips / "ref.mp4", "-f lavfi -i sine=d=2 -c:v libx264 -g 10 -bf 0 -movflags faststart", name)
    whole, data = decoded(name, 320, 240), Path(name).read_bytes()
    Path(name).write_bytes(data[: len(data) * 2 // 3])
    with pytest.raises(olives.OlivesError, match="--salvage"):
        olives.enhance(name, "out.mov", method="none")
    (clip,) = olives.enhance(name, "out.mov", method="none", salvage=True).clips
    frames = decoded("out.mov", 320, 240)
    assert 30 <= len(frames) == clip.frames < 50 and np.abs(frames[:30].astype(int) - whole[:30]).mean() < 3
    assert np.abs(sound("out.mov")[:7000]).mean() > 0.05


def test_mxf_keeps_the_frames_that_outlast_their_sound():
    ffmpeg("-f lavfi -i testsrc2=s=64x48:r=25:d=1 -f lavfi -i sine=d=0.3 -c:v prores -c:a pcm_s16le a.mov")
    olives.enhance("a.mov", "b.mxf", method="none")
    assert len(times("b.mxf")) == 25


@pytest.mark.parametrize(
    ("options", "timecode"), [({}, "01:00:00:22"), ({"cfr": True, "start": "01:00:01:00"}, "01:00:01:00")]
)
def test_timecode_counts_on_through_dropped_frames(options, timecode):
    gap = "-vf select=not(between(n\\,10\\,18)) -fps_mode vfr"
    ffmpeg("-f lavfi -i testsrc2=s=64x48:r=25:d=1.32", gap, "-timecode 01:00:00:22 -c:v prores a.mov")
    olives.enhance("a.mov", "b.mov", method="none", **options)
    assert tags("b.mov")["timecode"] == timecode


@pytest.mark.parametrize(
    ("layout", "output"), [("quad", "b.mov"), ("3.0", "b.mp4"), ("4.0", "b.webm"), ("quad", "b.mxf")]
)
def test_cut_sound_keeps_each_channel_apart(layout, output):
    pitches = [400, 600, 800, 1000][: 3 + (layout != "3.0")]
    tones = "|".join(f"sin(2*PI*{pitch}*t)/2" for pitch in pitches)
    ffmpeg(f"-f lavfi -i testsrc2=s=64x48:d=1 -f lavfi -i aevalsrc={tones}:c={layout}:s=48000:d=1 -c:a pcm_s16le a.mov")
    olives.enhance("a.mov", output, method="none", start="1f")
    samples = np.frombuffer(ffmpeg("-i", output, "-f f32le -"), "<f4").reshape(-1, len(pitches))[4800:28800]
    assert np.abs(np.fft.rfft(samples, axis=0))[np.array(pitches) // 2] / 6000 == pytest.approx(
        np.eye(len(pitches)), abs=0.1
    )


def test_what_is_said_of_a_cards_videos_leaves_its_photographs_alone():
    (exif := PIL.Image.Exif())[306] = "2026:05:04 03:02:01"
    Path("card/stills").mkdir(parents=True)
    for at, image in enumerate(darken(pan(2))):
        PIL.Image.fromarray(image).save(f"card/stills/{at}.JPG", exif=exif)
    ffmpeg("-f lavfi -i testsrc2=s=64x48:d=0.4 card/a.mp4")
    assert not olives.enhance("card", "out", method="gain", cfr=True, fps=25, start=0.1, transfer="slog3").failed
    olives.enhance("card/stills/1.JPG", "alone.jpg", method="gain")
    assert np.array_equal(load("out/stills/1.JPG"), load("alone.jpg"))


def test_film_frames_beside_a_movie_are_not_taken_for_stills():
    Path("card").mkdir()
    ffmpeg("-f lavfi -i testsrc2=s=64x48:d=0.08 card/f%03d.dpx card/ref.mp4")
    with pytest.raises(olives.OlivesError, match=r"f#\.dpx: .*a folder of their own"):
        olives.enhance("card", "out")


@pytest.mark.parametrize(
    ("output", "options", "cause"), [("b.mxf", {}, "15 frames a second"), ("b.mov", {"codec": "dnxhr"}, "256x120")]
)
def test_what_a_format_cannot_hold_is_named(output, options, cause):
    ffmpeg("-f lavfi -i testsrc2=s=64x48:r=15:d=0.2 a.mp4")
    with pytest.raises(olives.OlivesError, match=cause):
        olives.enhance("a.mp4", output, method="none", **options)
