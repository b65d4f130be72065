import numpy as np
import pytest
import torch
from trackers.scenes import COLOURS, iou, scene

import olives
from olives.trackers import Prompt
from olives.trackers.sam2 import Sam2Tracker, rivals
from olives.trackers.sam2.network import OFF_OBJECT, ON_OBJECT, Guesses, Network


def block(x, y=20, side=16):
    mask = np.zeros((64, 64), bool)
    mask[y : y + side, x : x + side] = True
    return mask


OWN, TWIN = block(8), block(40)


@pytest.fixture
def guessing(network, monkeypatch):
    """The network, made to guess these masks with these qualities. It answers clicks with `clicked`."""

    def made(masks, qualities, clicked=OWN):
        def guess(self, features, prompts, hint=None):
            asked.extend(prompts[0])
            shown, rated = ([clicked], [0.9]) if prompts[0] else (masks, qualities)
            logits = torch.tensor(np.array(shown))[None] * 16.0 - 8
            return Guesses(logits, torch.tensor([rated]), torch.zeros(1, len(rated), 256), torch.tensor([[9.0]]))

        asked = []
        monkeypatch.setattr(Network, "guess", guess)
        return network, asked

    return made


def mask_of(outline):
    return (outline.logits[0, 0] > 0).numpy()


def test_between_twins_the_one_in_the_expected_place_is_kept_and_the_frame_is_doubted(guessing):
    network, asked = guessing([OWN, TWIN, OWN | TWIN], [0.05, 0.7, 0.3])
    outline = rivals.continued(network, None, [block(6)])
    assert (mask_of(outline) == OWN).all() and outline.confidence < 0.8
    assert [(label, OWN[y // 4, x // 4], TWIN[y // 4, x // 4]) for x, y, label in asked] == [
        (ON_OBJECT, True, False),
        (OFF_OBJECT, False, True),
    ]


def test_a_leap_to_one_of_two_twins_is_doubted(guessing):
    network, _ = guessing([OWN, TWIN, OWN | TWIN], [0.05, 0.95, 0.3])
    assert rivals.continued(network, None, [block(24, 44)]).confidence < 0.8


def test_between_a_part_and_the_whole_the_network_decides(guessing):
    network, asked = guessing([OWN, OWN | block(24), OWN | block(22)], [0.6, 0.7, 0.65])
    assert (mask_of(rivals.continued(network, None, [OWN])) == OWN | block(24)).all() and not asked


def test_an_object_in_another_s_place_is_found_beside_it_or_is_absent(guessing):
    network, _ = guessing([OWN, TWIN, OWN | TWIN], [0.05, 0.9, 0.3])
    assert (mask_of(rivals.elsewhere(network, None, [], TWIN)) == OWN).all()
    network, _ = guessing([TWIN] * 3, [0.9] * 3)
    assert rivals.elsewhere(network, None, [], TWIN).logits is None


def test_who_intrudes():
    ball, large = block(44, 24, 4), block(30, 10, 34)
    assert rivals.intrudes(TWIN, [OWN], TWIN, [TWIN]) and rivals.intrudes(TWIN, [], TWIN, [TWIN])
    assert rivals.intrudes(OWN | TWIN, [OWN], TWIN, [TWIN])
    assert not rivals.intrudes(TWIN, [TWIN], TWIN, [OWN]) and not rivals.intrudes(OWN, [OWN], TWIN, [TWIN])
    assert not rivals.intrudes(ball, [block(0, 0, 4)], large, [large]), "a quick thing may cross a large one"


def test_like_squares_that_change_places_keep_their_ids(network):
    tracker = Sam2Tracker(network, zoom=True)
    for at, turn in enumerate(np.linspace(0, np.pi, 20)):
        x, y = round(40 * np.cos(turn)), round(18 * np.sin(turn))
        image, mask = scene({1: (65 - x, 45 - y, 30), 2: (65 + x, 45 + y, 30)})
        image[mask > 0] = COLOURS[1]
        found = tracker.step(image, None if at else {id_: Prompt(mask=mask == id_) for id_ in (1, 2)}).mask
        assert min(iou(found == id_, mask == id_) for id_ in (1, 2)) > 0.7


def test_a_cup_that_is_carried_round_its_twin_is_followed(data):
    cups = data / "clean" / "cups.mp4"
    *_, last = olives.segment(cups, boxes=[(46, 1, (568, 290, 738, 542))], start="46f", end="68f")
    assert last.mask[560, 250] == 1 and last.mask[330, 420] == 0
