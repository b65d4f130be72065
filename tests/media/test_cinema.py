"""Cameras' formats and curves. Inputs are made, and outputs are read, by other programs than ours."""

import json
import struct
from fractions import Fraction
from pathlib import Path

import numpy as np
import OpenEXR
import pytest
import tifffile
from helpers import darken, decoded, ffmpeg, load, pan, probe, save_frames
from hypothesis import given
from hypothesis import strategies as st

import olives
from olives.media import Reading
from olives.media.timecode import later, seconds_of

PUBLISHED = {
    "S-Log3": (95, 420, 598),
    "V-Log": (128, 433, 602),
    "LogC": (95, 400, 572),
    "logc4": (95, 285, 428),
    "Canon Log": (128, 351, 614),
    "clog2": (95, 407, 575),
    "clog3": (128, 351, 577),
}
"""The makers' 10-bit code values for no light, an 18% grey card and a 90% white one."""
PQ = "-color_trc smpte2084 -color_primaries bt2020 -colorspace bt2020nc"


def slog3(light):
    """From Sony's technical summary."""
    curve = 420 + np.log10((np.maximum(light, 0.01125) + 0.01) / 0.19) * 261.5
    return np.where(light >= 0.01125, curve, light * (171.2102946929 - 95) / 0.01125 + 95) / 1023


def light_of(images, stops=0, noise=0.0):
    light = (np.array(images) / 255) ** 2.2 * 2.0**-stops
    return light + np.random.default_rng(0).normal(0, noise, light.shape)


def as_16_bits(codes):
    return np.rint(np.clip(codes, 0, 1) * 65535).astype(np.uint16)


def planes(path, layout="yuv422p10le"):
    return np.frombuffer(ffmpeg("-i", Path(path), f"-f rawvideo -pix_fmt {layout} -"), "<u2").astype(float)


def psnr(images, truths):
    return -10 * np.log10(np.mean((np.array(images) - np.array(truths) / 255) ** 2))


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_curve_has_its_makers_code_values(name):
    codes = as_16_bits(np.array(PUBLISHED[name])[None, :, None].repeat(3, 2) / 1023)
    light = (olives.open_clip(codes, Reading.of(transfer=name)).frame(0).pixels[0, :, 0] / 65535) ** 2.2
    assert light == pytest.approx([0, 0.18, 0.9], rel=0.006, abs=1e-4)


def test_a_gamut_keeps_grey_and_has_sonys_matrix():
    codes = as_16_bits(slog3(np.array([[[0.18, 0.18, 0.18], [0.3, 0.2, 0.2]]])))
    light = (
        olives.open_clip(codes, Reading.of(transfer="slog3", gamut="S-Gamut3.Cine")).frame(0).pixels / 65535
    ) ** 2.2
    assert light.ravel() == pytest.approx([0.18] * 3 + [0.2 + 0.1627, 0.2 - 0.01785, 0.2 - 0.00444], abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "layout", "levels"), [("dpx", "gbrp10le", 1024), ("dpx", "gbrp12le", 4096), ("tif", "rgb48le", 4096)]
)
def test_frames_are_read_at_their_full_depth_and_given_a_rate(kind, layout, levels):
    save_frames("png", [np.linspace(0, 65535, 4096).astype(np.uint16).reshape(64, 64, 1).repeat(3, 2)] * 2)
    Path("in").mkdir()
    ffmpeg(f"-i png/%05d.png -sws_dither none -pix_fmt {layout} in/%04d.{kind}")
    pixels = olives.open_clip("in").frame(1).pixels
    assert len(np.unique(pixels)) == levels and pixels.max() == 65535
    olives.enhance("in", "out.mov", method="none", fps="23.976")
    assert probe("out.mov")[0]["r_frame_rate"] == "24000/1001"


def test_exr_is_linear_light_and_is_denoised_with_its_highlights_and_header():
    bright = pan(6, 128, 96)
    clean, noisy = light_of(bright, 4), light_of(bright, 4, 0.002)
    noisy[:, :8, :8] = 900
    Path("in").mkdir()
    for at, light in enumerate(noisy):
        code = OpenEXR.TimeCode(10, 0, 0, at, False, False, False, False, False, False, 0, 0, 0, 0, 0, 0, 0, 0)
        header = {"timeCode": code, "framesPerSecond": Fraction(24), "owner": "a studio"}
        OpenEXR.File(header, {"RGB": light.astype(np.float16)}).write(f"in/{at}.exr")
    assert psnr([f.pixels[16:] for f in olives.enhance("in", stops=4)], np.array(bright)[:, 16:]) > 26
    olives.enhance("in", "out", denoise_only=True)
    result = OpenEXR.File("out/5.exr")
    light = result.channels()["RGB"].pixels
    assert result.header()["owner"] == "a studio" and result.header()["timeCode"].frame == 5 and light[3, 3, 0] == 900
    assert np.abs(light - clean[5])[16:].mean() < 0.6 * np.abs(noisy - clean)[5, 16:].mean()
    olives.enhance("in", "out.mov", start="10:00:00:02")
    assert probe("out.mov")[0]["tags"]["timecode"] == "10:00:00:02"
    with pytest.raises(olives.OlivesError, match="cannot hold the linear light"):
        olives.enhance("in", "linear.mov", denoise_only=True)


def test_dpx_is_denoised_in_its_own_depth_under_its_own_header():
    ffmpeg("-f lavfi -i color=0x404040:s=64x64,format=gbrp,noise=alls=8 -frames:v 1 -pix_fmt gbrp12be plain.dpx")
    data = Path("plain.dpx").read_bytes()
    header = bytearray(data[:1664].ljust(2048, b"\xff"))
    struct.pack_into(">I", header, 4, 2048)
    struct.pack_into(">I", header, 1920, 0x01020304)
    Path("in.dpx").write_bytes(header + data[1664:])
    assert olives.open_clip("in.dpx").info.timecode == "01:02:03:04"
    olives.enhance("in.dpx", "out.dpx", denoise_only=True)
    before, after = planes("in.dpx", "gbrp12le"), planes("out.dpx", "gbrp12le")
    assert Path("out.dpx").read_bytes()[:2048] == header and probe("out.dpx")[0]["pix_fmt"].startswith("gbrp12")
    assert after.mean() == pytest.approx(before.mean(), rel=0.01) and after.std() < before.std() / 2


@pytest.mark.parametrize("name", ["a.DNG", "a.CR3", "a.braw", "a.crm", "renamed.tif"])
def test_camera_raw_is_refused_and_never_read_through_its_thumbnail(name):
    tifffile.imwrite(name, pan(1)[0], extratags=[(50706, "B", 4, (1, 4, 0, 0))])
    with pytest.raises(olives.OlivesError, match=f"{name}: it is camera RAW; export it"):
        olives.enhance(name, "out.png")


@pytest.fixture
def log():
    """Five stops under, in S-Log3, with a black corner."""
    bright = np.array(pan(8, 256, 128))
    bright[:, :40, :40] = 0
    save_frames("codes", as_16_bits(slog3(light_of(bright, 5, 4e-4))))
    return bright


@pytest.mark.parametrize(
    "levels",
    ["scale=out_color_matrix=bt709", "scale=out_color_matrix=bt709:out_range=pc,format=yuv422p10le,setrange=tv"],
)
def test_log_prores_is_converted_whichever_levels_its_recorder_used(log, levels):
    ffmpeg(f"-i codes/%05d.png -vf {levels} -colorspace bt709 -c:v prores_ks -profile:v 3 -qscale:v 1 in.mov")
    olives.enhance("in.mov", "out.mov", transfer="slog3", stops=5)
    assert psnr(decoded("out.mov", 256, 128)[4:] / 255, log[4:]) > 25
    assert "transfer=slog3" in ffmpeg("-i out.mov -f ffmetadata -").decode().replace("\\", "")


def test_log_that_does_not_say_so_is_noticed_and_its_black_is_no_fog(log, caplog):
    frames = np.array([frame.pixels for frame in olives.enhance("codes")])
    assert frames[:, 5:35, 5:35].mean() < 0.05 and frames[:, 40:].mean() > 0.25
    assert "codes: its black is raised" in caplog.text and "--transfer" in caplog.text
    capped = as_16_bits(np.full((64, 64, 3), 95 / 1023))
    assert next(olives.enhance(capped)).pixels.max() < 0.02
    caplog.clear()
    list(olives.enhance(darken(pan(2))))
    assert not caplog.text


@pytest.mark.parametrize("start", ["", "\ufeff# saved on Windows\r\n"])
def test_a_lut_is_applied_in_float_and_recorded(start):
    corners = [f"{b} {g} {r / 2}" for b in (0, 1) for g in (0, 1) for r in (0, 1)]
    Path("50% $x.cube").write_text(start + "\n".join(["LUT_3D_SIZE 2", *corners]), encoding="utf-8")
    codes = np.random.default_rng(0).integers(0, 65536, (16, 16, 3), np.uint16)
    olives.enhance(save_frames("in", [codes]), "out", method="none", lut="50% $x.cube")
    assert np.abs(olives.open_clip("out").frame(0).pixels - codes[..., ::-1] * [1, 1, 0.5]).max() <= 1
    assert json.loads(Path("out/reading.json").read_text())["lut"] == "50% $x.cube"
    Path("50% $x.cube").write_text("LUT_3D_SIZE 2\n0 0 0")
    with pytest.raises(olives.OlivesError, match=r"x\.cube: it is not a valid \.cube LUT"):
        olives.enhance("in", "out", method="none", lut="50% $x.cube")


def test_register_build_profile_and_degrade_honour_a_curve_and_record_it():
    bright = pan(4, 192, 128, step=3)
    for side, stops in (("normal", 0), ("low", 4)):
        save_frames(f"d/{side}/a", as_16_bits(slog3(light_of(bright, stops, 2e-4))))
    result = olives.register(low="d/low/a", normal="d/normal/a", output="r", transfer="slog3")
    Path("takes.csv").write_text("low,normal,Transfer,fps\nd/low/a,d/normal/a,S-Log3,50\n")
    built = olives.build("takes.csv", "built").sequences["a"]
    assert built.origin.transfer == json.loads(result.summary.read_text())["transfer"] == "slog3" and built.fps == 50
    for folder in ("r/normal", "built/normal/a"):
        assert psnr(olives.open_clip(folder).frame(0).pixels[8:-8, 8:-8] / 65535, bright[0][8:-8, 8:-8]) > 35
    profile = olives.profile("d", "camera.json", transfer="slog3").profile
    assert profile.transfer == "slog3" and profile.estimates[0].camera.stops == pytest.approx(4, abs=0.3)
    olives.degrade("d/normal/a", "dark", nd=1.2, transfer="slog3")
    assert load("dark/00000.png").mean() == pytest.approx(bright[0].mean() * 2 ** (-4 / 2.2), rel=0.05)
    assert Path("dark/reading.json").exists()


@pytest.mark.parametrize(
    ("making", "output"),
    [
        ("-pix_fmt yuv422p10le -c:v prores_ks -qscale:v 1", "out.mov"),
        ("-pix_fmt yuv422p10le -c:v libx264 -crf 1 -color_range pc -colorspace bt709", "out.mp4"),
        (f"-pix_fmt yuv420p10le -c:v libx265 -x265-params log-level=0:crf=1:max-cll=900,300 {PQ}", "out.mkv"),
    ],
)
def test_denoising_alone_keeps_the_curve_the_depth_the_tags_and_what_is_above_white(making, output):
    luma = "'if(lt(X,32),990,150+X)+16*(random(1)-0.5)'"
    source = f"-f lavfi -i nullsrc=s=256x128:d=0.32,format=yuv422p10le,geq={luma}:520:500"
    ffmpeg("-filter_threads 1", source, making, "in.mov")
    olives.enhance("in.mov", output, denoise_only=True)
    before, after = probe("in.mov")[0], probe(output)[0]
    keys = ("pix_fmt", "color_range", "color_space", "color_transfer", "color_primaries")
    assert [after.get(key) for key in keys] == [before.get(key) for key in keys]
    noisy, clean = (planes(path, before["pix_fmt"]).reshape(8, -1) for path in ("in.mov", output))
    rows = [frames[-1, : 256 * 128].reshape(128, 256) for frames in (noisy, clean)]
    assert (
        np.abs(rows[1].mean(axis=0) - rows[0].mean(axis=0))[np.r_[:24, 48:254]].max() < 3
        and rows[1][:, :24].mean() > 985
    )
    assert rows[1][:, 48:].std(axis=0).mean() < 0.5 * rows[0][:, 48:].std(axis=0).mean()
    assert clean[:, 256 * 128 :].mean() == pytest.approx(noisy[:, 256 * 128 :].mean(), abs=1)
    assert ('"max_content": 900' in json.dumps(probe(output, "frame"))) == ("2084" in making)


@given(
    st.sampled_from([(Fraction(25), ":"), (Fraction(30000, 1001), ";"), (Fraction(60000, 1001), ";")]),
    st.integers(0, 2_000_000),
)
def test_any_frame_has_one_timecode(kind, count):
    rate, mark = kind
    assert seconds_of(later(f"00:00:00{mark}00", rate, count / rate), rate) == count / rate


def test_denoising_alone_keeps_colours_that_rgb_cannot_show():
    ffmpeg("-f lavfi -i nullsrc=s=64x48:d=0.08,format=yuv420p,geq=120:240:230 -c:v ffv1 a.mkv")
    olives.enhance("a.mkv", "b.mkv", method="gain", denoise_only=True, codec="ffv1")
    assert np.abs(planes("b.mkv") - planes("a.mkv")).max() <= 4


@pytest.mark.parametrize("codec", ["prores", "dnxhr"])
def test_a_traps_mjpeg_keeps_its_colours_in_an_editors_codec(codec):
    ffmpeg("-f lavfi -i color=0xC03020:s=256x144:d=0.08 -c:v mjpeg a.avi")
    olives.enhance("a.avi", "b.mov", method="gain", denoise_only=True, codec=codec)
    assert np.abs(decoded("b.mov", 256, 144).astype(int) - (192, 48, 32)).max() <= 3


def test_deep_footage_can_be_written_as_webm():
    ffmpeg("-f lavfi -i testsrc2=s=64x48:d=0.08 -c:v prores a.mov")
    olives.enhance("a.mov", "b.webm", method="none")
    assert len(decoded("b.webm", 64, 48)) == 2


@pytest.mark.parametrize("half", ["0.5", "0,5"])
def test_a_lut_as_resolve_saves_it(half):
    Path("a.cube").write_text('TITLE "a"\nLUT_3D_SIZE 2\nLUT_3D_INPUT_RANGE 0 1\n' + f"{half} {half} {half}\n" * 8)
    assert next(olives.enhance(pan(1), method="none", lut="a.cube")).pixels == pytest.approx(0.5, abs=1e-3)
