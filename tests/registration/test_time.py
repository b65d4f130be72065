from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from helpers import ffmpeg, save_frames
from hypothesis import given, settings
from hypothesis import strategies as st
from registration.takes import aligned, bent_field, filmed, footage, night, plain_take

from olives import OlivesError, open_clip
from olives.media import ArrayClip, ClipInfo, Reading
from olives.registration import Drop, align, survey
from olives.registration.clocks import timecode_offset

ALL = list(range(30))


def same_moments(darks, brights):
    return [(at, brights.index(moment)) for at, moment in enumerate(darks) if moment in brights]


def excerpts(darks, brights, low_rate=25, normal_rate=25, **options):
    low, normal, _ = plain_take()
    return align(
        ArrayClip(low[darks], Reading.of(fps=low_rate)),
        ArrayClip(normal[brights], Reading.of(fps=normal_rate)),
        **options,
    )


def video(name, frames, *options):
    ffmpeg(
        "-i",
        save_frames(Path(name).stem, frames) / "%05d.png",
        *options,
        "-c:v png" if name.endswith(".mov") else "-c:v ffv1",
        Path(name),
    )
    return open_clip(name)


@settings(max_examples=6)
@given(st.integers(0, 9), st.integers(0, 9), st.integers(20, 30), st.integers(20, 30))
def test_any_offset_is_found(dark_start, bright_start, dark_stop, bright_stop):
    darks, brights = ALL[dark_start:dark_stop], ALL[bright_start:bright_stop]
    alignment = excerpts(darks, brights)
    assert alignment.pairs == same_moments(darks, brights)
    assert (alignment.offset, alignment.found_by) == (dark_start - bright_start, "content")
    assert not (alignment.ambiguous or alignment.dropped or alignment.notes)


def test_an_offset_of_hundreds_of_frames():
    bright = footage(260, size=(96, 64))
    assert aligned(night(bright[215:240]), bright).offset == 215


@pytest.mark.parametrize(
    ("darks", "brights", "dropped"),
    [
        (ALL[:12] + ALL[14:], ALL, [Drop("low", 12, 2)]),
        (ALL[2:], ALL[:20] + ALL[21:], [Drop("normal", 20)]),
        (ALL[:8] + ALL[9:], ALL[:19] + ALL[20:], [Drop("low", 8), Drop("normal", 19)]),
    ],
)
def test_drops_that_only_the_pictures_show(darks, brights, dropped):
    alignment = excerpts(darks, brights)
    assert (alignment.pairs, alignment.dropped) == (same_moments(darks, brights), dropped)
    assert "dropped" in alignment.notes[0]


@pytest.mark.parametrize("camera", ["low", "normal"])
def test_a_frame_written_twice_in_place_of_a_lost_one(camera):
    sides = [*ALL[:15], 14, *ALL[16:]], ALL
    alignment = excerpts(*(sides if camera == "low" else sides[::-1]))
    assert alignment.pairs == [(at, at) for at in ALL if at != 15]
    assert alignment.dropped == [Drop(camera, 16)]


def test_a_gap_in_the_timestamps_or_the_numbering_is_a_drop_even_in_a_still_scene():
    bright = footage(1).repeat(12, 0)
    kept = [at for at in range(12) if at != 5]
    folder = open_clip(save_frames("numbered", night(bright)[kept], [f"cam.{at:06d}.png" for at in kept]))
    for low in (folder, video("gap.mkv", night(bright), r"-vf select=not(eq(n\,5)) -fps_mode vfr")):
        alignment = align(low, ArrayClip(bright))
        assert (alignment.pairs, alignment.dropped) == (list(enumerate(kept)), [Drop("low", 5)])


@pytest.mark.parametrize(
    ("darks", "brights", "rates", "ratio"),
    [
        (ALL[3::2], ALL, (25, 50), 2),
        (ALL, ALL[1::2], (50, 25), 0.5),
        (ALL[3::2], ALL, (25, 25), 2),  # as two folders would be
        (ALL[::3], ALL[::2], (20, 30), 1.5),
        (ALL[2:], ALL, (25, 30), 1),  # the header is wrong
    ],
)
def test_unequal_rates(darks, brights, rates, ratio):
    alignment = excerpts(darks, brights, *rates)
    assert set(alignment.pairs) >= set(same_moments(darks, brights))
    assert max(abs(darks[dark] - brights[bright]) for dark, bright in alignment.pairs) <= (ratio == 1.5)
    assert (alignment.rate_ratio, alignment.dropped) == (pytest.approx(ratio), [])
    assert any("rates differ" in note for note in alignment.notes) == (ratio != 1)


def test_a_still_scene_on_a_flexing_rig_is_ambiguous_and_starts_at_zero():
    bright = footage(1).repeat(14, 0)
    flows = [bent_field(shift=(0.3 * at, 0)) for at in range(10)]
    alignment = aligned(filmed(bright[:10], flows), bright)
    assert (alignment.ambiguous, alignment.found_by) == (True, "default")
    assert alignment.pairs == [(at, at) for at in range(10)]
    assert "ambiguous" in alignment.notes[0]


def test_the_timecode_settles_a_still_scene_but_yields_to_motion():
    def take(name, bright):
        low = video(f"{name}-low.mov", night(bright[2:12]), "-timecode 10:00:00:03")
        return align(low, video(f"{name}-normal.mov", bright, "-timecode 09:59:59:23"))

    still, moving = take("still", footage(1).repeat(16, 0)), take("moving", footage(16))
    assert (still.offset, still.found_by, still.ambiguous) == (5, "timecode", True)
    assert (moving.offset, moving.found_by, moving.ambiguous) == (2, "content", False)
    assert "timecodes give offset 5" in moving.notes[0]


@pytest.mark.parametrize(
    ("low", "normal", "rate", "offset"),
    [
        ("00:01:00;02", "00:00:59;29", Fraction(30000, 1001), 1),
        ("00:10:00;00", "00:09:59;29", Fraction(30000, 1001), 1),
        ("00:00:00:02", "23:59:59:24", Fraction(25), 3),
        ("01:00:00:00", "01:00:02:00", Fraction(24000, 1001), -48),
        (None, "01:00:02:00", Fraction(25), None),
    ],
)
def test_timecode_arithmetic(low, normal, rate, offset):
    assert timecode_offset(*(ClipInfo(9, 9, rate=rate, timecode=code) for code in (low, normal))) == offset


def test_a_given_offset_is_obeyed_and_questioned():
    bright = footage(14, handheld=False)
    alignment = aligned(night(bright[3:]), bright, offset=2)
    assert (alignment.offset, alignment.found_by, alignment.pairs[0]) == (2, "given", (0, 2))
    assert "offset 3 better" in alignment.notes[0]
    assert not aligned(night(bright[3:]), bright, offset=3).notes
    with pytest.raises(OlivesError, match="at offset 14, none of its 11 frames"):
        aligned(night(bright[3:]), bright, offset=14)


def test_a_take_too_long_to_keep_decoded_gives_the_same_frames(monkeypatch):
    low, normal, _ = plain_take()
    clips = video("low.mkv", low[4:20]), open_clip(save_frames("normal", normal[:20]))
    whole = [pair.normal for pair in align(*clips).registered()]
    monkeypatch.setattr(survey, "SPOOL_BYTES", 5 * low[0].nbytes)
    np.testing.assert_array_equal([pair.normal for pair in align(*clips).registered()], whole)
