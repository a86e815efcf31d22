"""The MIG planner against a brute force that shares no code with it."""

import functools
import json
import random
from collections import Counter

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.catalogue import MODELS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.consent import Consent
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.mig.model import parse_layout
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.mig.plan.steps import plan_mig
from support.data import data_path
from support.mig import observed, reference_profiles

A100 = MODELS["20b0"].profiles
TABLES = {"A100": A100, "A30": MODELS["20b7"].profiles, "RTX PRO 6000": MODELS["2bb5"].profiles}


def units(layout):
    return [unit for profile, start in layout for unit in range(start, start + profile.size)]


@functools.cache
def all_layouts(profiles):
    layouts = [frozenset()]
    for piece in [(profile, start) for profile in profiles for start in profile.starts]:
        layouts += [
            layout | {piece}
            for layout in layouts
            if not set(units(layout)) & set(units([piece]))
            and sum(profile == piece[0] for profile, _ in layout) < piece[0].max_instances
        ]
    return layouts


def counts(layout):
    return Counter(profile.name for profile, _ in sorted(layout, key=lambda piece: piece[1]))


@functools.cache
def by_counts(profiles):
    groups = {}
    for layout in all_layouts(profiles):
        groups.setdefault(frozenset(counts(layout).items()), []).append(layout)
    return groups


def plan(profiles, current, busy=(), /, **entry):
    return plan_mig(observed(profiles, current, busy), parse_layout([entry]), Consent())


def outcome(current, made):
    """The layout after a plan's steps, each of which must be possible when its turn comes."""
    layout = set(current)
    for work in (step.action for step in made.steps):
        if work.slot is None:
            (gone,) = (piece for piece in layout if piece[1] == work.instance.start)
            layout.remove(gone)
        else:
            assert not set(units(layout)) & set(units([(work.slot.profile, work.slot.start)]))
            layout.add((work.slot.profile, work.slot.start))
    return frozenset(layout)


def room(profiles, layout):
    shapes = sorted({(profile.slices, profile.size, profile.starts) for profile in profiles}, reverse=True)
    taken = set(units(layout))
    return [sum(taken.isdisjoint(range(start, start + size)) for start in starts) for _, size, starts in shapes]


def test_every_layout_of_an_a100_round_trips():
    profiles = tuple(profile for profile in A100 if "+me" not in profile.name)
    assert len(all_layouts(profiles)) == 723
    for layout in all_layouts(profiles):
        explicit = [{"profile": profile.name, "start": start} for profile, start in layout]
        assert outcome((), plan(profiles, (), instances=explicit)) == layout
        assert (
            outcome((), plan(profiles, (), profiles=counts(layout)))
            in by_counts(profiles)[frozenset(counts(layout).items())]
        )
        assert plan(profiles, layout, profiles=counts(layout)).steps == ()
        assert plan(profiles, layout, instances=explicit).steps == ()


def check_transitions(profiles, rounds):
    rng = random.Random(4)
    layouts = all_layouts(profiles)
    seen = Counter()
    for _ in range(rounds):
        current, wanted = rng.choice(layouts), counts(rng.choice(layouts))
        busy = {piece for piece in sorted(current, key=lambda piece: piece[1]) if rng.random() < 0.25}
        starts = [start for _, start in busy]
        made = plan(profiles, current, starts, profiles=wanted)
        candidates = by_counts(profiles)[frozenset(wanted.items())]
        safe = [layout for layout in candidates if busy <= layout]
        seen[bool(safe)] += 1
        assert made.refusals == ()
        assert len(made.deferrals) == min(len(busy - layout) for layout in candidates)
        if safe:
            result = outcome(current, made)
            fewest = min(len(current - layout) for layout in safe)
            assert result in safe
            assert len(current - result) == fewest
            assert room(profiles, result) == max(room(profiles, each) for each in safe if len(current - each) == fewest)
        shuffled = dict(rng.sample(sorted(wanted.items()), len(wanted)))
        assert plan(profiles, current, starts, profiles=shuffled) == made
    assert min(seen[True], seen[False]) > rounds / 20


@pytest.mark.parametrize("model", TABLES)
def test_transitions_keep_busy_instances_and_destroy_the_fewest(model):
    check_transitions(TABLES[model], 400)


@pytest.mark.slow
def test_transitions_on_the_model_with_the_most_profiles():
    models = json.loads(data_path("mig_profiles.json").read_text())["gpus"]
    check_transitions(reference_profiles(models["Rubin-VR-NVL72"]), 150)


@pytest.mark.parametrize("model", TABLES)
def test_a_layout_is_refused_exactly_when_it_cannot_exist(model):
    profiles, rng = TABLES[model], random.Random(7)
    verdicts = set()
    for _ in range(300):
        wanted = Counter(profile.name for profile in rng.choices(profiles, k=rng.randint(1, 5)))
        possible = frozenset(wanted.items()) in by_counts(profiles)
        assert bool(plan(profiles, (), profiles=wanted).refusals) != possible
        verdicts.add(possible)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("profiles", "created"),
    [
        ({"3g": 1}, ["3g.20gb at 4"]),
        ({"1g": 1}, ["1g.5gb at 6"]),
        ({"3g": 1, "2g": 2}, ["2g.10gb at 0", "2g.10gb at 2", "3g.20gb at 4"]),
        ({"1g": "max", "4g": 1}, ["4g.20gb at 0", "1g.5gb at 4", "1g.5gb at 5", "1g.5gb at 6"]),
        ({"1g": "max", "2g": "max"}, ["2g.10gb at 0", "2g.10gb at 2", "2g.10gb at 4", "1g.5gb at 6"]),
        ({"1g+me": "max"}, ["1g.5gb+me at 6"]),
        ({"1c.3g.20gb": 4}, ["3g.20gb(1c) at 0", "3g.20gb(1c+1c+1c) at 4"]),
        ({"1c.3g": 1, "2c.3g": 1}, ["3g.20gb(2c+1c) at 4"]),
        ({"2c.4g": "max"}, ["4g.20gb(2c+2c) at 0"]),
        ({"1c.1g.5gb": 1, "7g.40gb": 0}, ["1g.5gb at 6"]),
    ],
)
def test_the_vocabulary(profiles, created):
    assert [step.summary.removeprefix("create ") for step in plan(A100, (), profiles=profiles).steps] == created


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"profiles": {"1g.6gb": 1}}, "has no profile 1g.6gb. Its profiles: 1g.5gb, 1g.5gb+me, 1g.10gb, 2g.10gb,"),
        ({"profiles": {"3c.4g": 1}}, "has no 3c part of 4g.20gb. Its parts: 1c, 2c, 4c."),
        ({"profiles": {"1c.7g": 64}}, "cannot fit 64 x 1c.7g"),
        ({"profiles": {"7g": 1, "1g": "max"}}, "cannot fit 1 x 7g + 1 x 1g"),
        ({"instances": [{"profile": "3g", "start": 2}]}, "cannot start 3g.20gb at 2. It can start at: 0, 4."),
        (
            {"instances": [{"profile": "3g", "start": 0}, {"profile": "1g", "start": 3}]},
            "cannot fit 3g.20gb at 0 + 1g.5gb",
        ),
    ],
)
def test_refusals_name_the_cause_and_the_choices(entry, message):
    (refusal,) = plan(A100, (), **entry).refusals
    assert message in refusal


def test_the_picture_shows_what_is_kept_destroyed_and_created():
    named = {profile.name: profile for profile in A100}
    current = [(named["2g.10gb"], 0), (named["3g.20gb"], 4)]
    (difference,) = plan(A100, current, [4], profiles={"3g": 1, "1g": 1}).differences
    assert difference.before == "[0-1 2g.10gb destroyed][2-3 free][4-7 3g.20gb kept, busy]"
    assert difference.after == "[0 1g.5gb created][1-3 free][4-7 3g.20gb kept]"


def test_the_catalogue_agrees_with_the_known_tables():
    models = json.loads(data_path("mig_profiles.json").read_text())["gpus"]
    known = {reference_profiles(model) for name, model in models.items() if not name.startswith(("Rubin", "GB200"))}
    assert {model.profiles for model in MODELS.values() if model.profiles} == known
