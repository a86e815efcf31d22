import json
import re
import resource
from html.parser import HTMLParser

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report import files, page, plots
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.outcomes import outcome_of
from support.sample_results import MIXED, finding, gpu, host, result, sample_fleet, series, step


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.elements, self.text = source, [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.elements if name == tag and attribute in attributes]

    @property
    def hosts(self):
        """Each host's part of the fleet table, in order."""
        return dict(re.findall(r'<tbody id="h\d+"><tr><th>(.*?)</th>(.*?)</tbody>', self.source, re.S))


@pytest.fixture
def write(tmp_path):
    def write(results):
        outcomes = {name: outcome_of(each) for name, each in results.items()}
        files.write_reports(tmp_path, outcomes, title="setup", check_mode=False, unmet={})
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return write


def test_the_json_has_every_key_for_every_host_and_loses_nothing(write, tmp_path):
    slow = sample_fleet(1)["gpu-01"]
    nulls = dict.fromkeys(("msg", "steps", "findings", "differences", "host", "benchmark", "rolled_back"))
    odd = result(benchmark={"after": [series(0, [float("nan")])]})
    write({"slow": slow, "bare": {"status": "skipped", **nulls}, "silent": None, "odd": odd})
    document = json.loads((tmp_path / "report.json").read_text(), parse_constant=pytest.fail)
    assert (document["format"], document["counts"]) == (1, {"failed": 1, "unknown": 1, "ok": 1, "skipped": 1})
    assert document["hosts"]["slow"].pop("msg").startswith(f"{slow.pop('msg')} memory_bandwidth is less steady")
    assert document["hosts"]["slow"] == {
        **slow,
        "acceptance": None,
        "fingerprint": None,
        "provisional": False,
        "differences": [],
        "changed": False,
        "case": None,
        "claims": [],
        "sick": False,
        "service": None,
        "timeline": None,
        "limit": "",
    }
    assert {frozenset(each) for each in document["hosts"].values()} - {frozenset(document["hosts"]["slow"])} == {
        frozenset(["msg", *document["hosts"]["slow"]])
    }
    assert document["hosts"]["bare"]["findings"] == document["hosts"]["bare"]["steps"] == []


def test_a_write_that_fails_leaves_the_last_reports_and_no_draft(write, tmp_path):
    write({"a": result()})
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # There is room for the first draft, and not for the page.
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[tmp_path / "report.json"]), limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            write({"b": result()})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_page_needs_nothing_else(write):
    shown = write(sample_fleet(8))
    assert {tag for tag, _attributes in shown.elements}.isdisjoint({"script", "link", "img", "iframe", "use"})
    assert not re.search(r"url\(|@import|https?:", shown.source)
    assert {"#h2", "#h7"} <= set(shown.all("a", "href")) <= {f"#{anchor}" for anchor in shown.all("tbody", "id")}


def test_problems_come_first_and_names_are_in_natural_order(write):
    warned = result(findings=[finding("warning", "pcie", "Narrow.")])
    results = {"n10": result(), "n2": result(), "c": result("changed"), "w": warned, "d": result("deferred")}
    shown = write({**results, "u": None, "f": result("failed")})
    assert list(shown.hosts) == ["f", "d", "u", "w", "c", "n2", "n10"]
    assert "3 of 7 hosts need attention" in shown.text


def test_text_from_hosts_stays_text_in_every_field(write):
    def results(text):
        run = {**series(0, [1, 2], text, text, baseline=1), "label": text}
        gpus = [gpu(0, [(text, text, text)], name=text, units=text), {"pci_address": text, "error": text}]
        outcome = result(
            text,
            text,
            [step(text, text, text, text)],
            differences=[{"target": text, "before": text, "after": text}],
            findings=[finding(text, text, text, text, text), finding("pass", text + "!", text)],
            host=host(gpus, text, platform=text, instance_type=text, kernel_module=text),
            benchmark={"before": [run], "after": [run]},
        )
        return {text: outcome}

    def shape(shown):
        return [(tag, sorted(attributes)) for tag, attributes in shown.elements]

    markup = "\"'></svg><u> {{6*7}}&amp;é"
    shown = write(results(markup))
    assert shape(shown) == shape(write(results("plain words")))
    assert shown.text.count(markup) >= 25
    assert not any("<" in style for tag in ("b", "p") for style in shown.all(tag, "style"))


def test_bytes_that_were_not_text_and_a_long_message_are_shown(write):
    assert "\\udcff" + "x" * 500 + "end" in write({"a": result("failed", "\udcff" + "x" * 500 + "end")}).text


def test_slices_are_drawn_in_place_once_for_gpus_that_are_alike(write):
    gpus = [gpu(0, MIXED), gpu(1, MIXED), gpu(2, MIXED[3:], busy=[4]), gpu(3, MIXED), gpu(4, mig=True)]
    shown = write({"a": result(host=host([*gpus, gpu(5, [("1g.6gb", None, None)], units=4)]))})
    places = [re.fullmatch(r"grid-area:1/(\w+)/2/span (\d)", style).groups() for style in shown.all("b", "style")]
    assert places == [("1", "2"), ("3", "1"), ("4", "1"), ("5", "4"), ("5", "4"), ("auto", "1")]
    assert [title for title in shown.all("b", "title") if "busy" in title] == ["3g.40gb, busy"]
    assert shown.all("p", "style") == ["--units:8", "--units:8", "--units:4"]
    assert "GPUs 0-1, 3" in shown.text
    assert "GPU 4MIG on, no instances" in shown.text


def test_a_host_that_is_barely_known_shows_no_python(write):
    unknown = dict.fromkeys(gpu(0))
    shown = write({"a": result(host={**dict.fromkeys(host()), "gpus": [unknown, {}]}), "b": result(host=host([]))})
    assert "2 \N{MULTIPLICATION SIGN} GPU" in shown.text
    assert "None" not in shown.text


@pytest.mark.parametrize(
    ("before", "after", "lines", "words"),
    [
        ([series(0, [200])], [series(0, [100], baseline=400)], ["before", "after", "baseline"], "-50.0%"),
        ([], [series(0, [100], baseline=400)], ["after", "baseline"], "-75.0%"),
        ([], [series(0, [1234])], ["after"], "1,234"),
        ([series(0, [1234])], [], ["before"], "1,234"),
        ([series(0, [0])], [series(0, [0])], ["before", "after"], "before 0, after 0"),
        ([series(0, [9])], [series(1, [1])], ["before", "after"], "not the same devices"),
    ],
)
def test_benchmarks_are_plotted_with_whatever_there_is(write, before, after, lines, words):
    shown = write({"a": result(benchmark={"before": before, "after": after})})
    assert [name for name in shown.all("path", "class") if name != "axis" and "bar" not in name] == lines
    assert words in shown.text


def test_a_long_series_is_thinned_but_keeps_its_dip():
    samples = [2600] * 6000 + [0] + [2600] * 3999
    (metric,) = plots.metrics_of({"before": [], "after": [series(0, samples)]})
    heights = [int(point.split(",")[1]) for point in plots.plot(metric).slots[0].paths["after"].split()]
    assert len(heights) <= 16
    assert [height for height in heights if height > plots.HEIGHT / 10] == [plots.HEIGHT]


def test_a_large_fleet_plots_the_hosts_that_did_worst_and_lists_them_all(write, monkeypatch):
    monkeypatch.setattr(page, "MOST_PLOTTED", 2)
    speeds = {"fine": 100, "slow": 90, "good": 101}
    results = {name: result(benchmark={"after": [series(0, [speed], baseline=100)]}) for name, speed in speeds.items()}
    shown = write({**results, "failed": {**results["good"], "status": "failed"}})
    assert {name for name, part in shown.hosts.items() if "<svg" in part} == {"failed", "slow"}
    assert "+1.0%" in shown.hosts["good"]
    assert "Worst: -10.0% on slow GPU 0" in shown.text


def test_a_host_adds_little_to_the_page_of_a_large_fleet(write, monkeypatch):
    monkeypatch.setattr(page, "MOST_PLOTTED", 1)
    assert (len(write(sample_fleet(30)).source) - len(write(sample_fleet(10)).source)) / 20 < 3000


def test_the_words_on_speed_displace_neither_a_warning_nor_the_steps(write):
    hosts = write(sample_fleet(6)).hosts
    assert "<td>GPU 2 has a PCIe link of x8, and can do x16. The host is as fast" in hosts["gpu-03"]
    assert "<td>driver. The host is as fast" in hosts["gpu-05"]


def test_a_floor_and_the_fleets_median_get_a_column_only_where_they_are_known(write):
    known = {"a": {}, "b": {"floor": 61.0}, "c": {"floor": 61.0, "fleet_median": 99.0}}
    fleet = {name: result(benchmark={"after": [series(0, [100]) | each]}) for name, each in known.items()}
    columns = {
        name: re.findall(r"Its floor|s median|(?<=<td>)(?:61|99)", part) for name, part in write(fleet).hosts.items()
    }
    assert columns == {"a": [], "b": ["Its floor", "61"], "c": ["Its floor", "s median", "61", "99"]}
