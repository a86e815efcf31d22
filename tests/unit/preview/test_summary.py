"""The Markdown that is posted on a pull request."""

from collections import Counter
from datetime import date

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.markdown import Grounds, headline, render_summary
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.outcomes import outcome_of
from markdown_it import MarkdownIt

TODAY = date(2027, 3, 1)


def changing(resource, *summaries, target="host"):
    steps = [{"resource": resource, "target": target, "summary": each, "interrupts": "host"} for each in summaries]
    return outcome_of({"status": "would_change", "steps": steps})


def refused(why):
    return outcome_of({"status": "refused", "msg": why})


def test_the_headline_counts_hosts_and_instances():
    outcomes = [changing("reboot", "reboot once", "the reboot also wipes the MIG instances")] * 37
    outcomes += [changing("mig", *["destroy 1g.10gb at 0"] * 4, "create 4g.40gb at 0")] * 3
    outcomes += [refused("GPU 0 cannot fit 2 x 4g.40gb.")] * 2 + [outcome_of({"status": "ok"})]
    assert headline(dict(enumerate(outcomes))) == "Reboots 37 hosts, destroys 12 instances on 3, does not fit on 2."
    assert headline({"a": changing("settings", "set power limit to 500 W")}) == "Changes 1 host."
    assert headline({"a": outcome_of({"status": "ok"})}) == "Changes nothing."
    assert headline({"a": outcome_of({"status": "skipped", "provisional": True})}) == "Cannot be judged on 1 host."


def test_the_headline_names_a_hold_and_takes_no_pin_for_a_change_of_driver():
    outcomes = {
        "a": changing("driver", "upgrade driver 570.172.08 to 580.105.08", target="packages"),
        "b": changing("driver", "pin the driver's packages at 580.105.08", target="pin"),
        "c": changing("hold", "hold it out of service: its fan"),
        "d": changing("hold", "release the hold, once the host is healthy: its fan"),
    }
    assert headline(outcomes) == "Changes the driver on 1 host, puts a hold on 1, makes other changes on 2."


def test_it_says_how_old_the_snapshots_are():
    grounds = Grounds(Counter(snapshot=2), {"a": date(2027, 2, 1), "b": date(2027, 2, 28)})
    summary = render_summary({"a": outcome_of({"status": "ok"})}, {}, grounds, TODAY)
    assert "The oldest snapshot was taken 28 days ago (2027-02-01), and the newest 1 day ago (2027-02-28)." in summary


def test_users_text_stays_text():
    text = "PLANTED\n````\n# PLANTED <img src=x> [PLANTED](https://example.org) @PLANTED\r```"
    outcomes = {"```": refused(text), text: changing("hold", text)}
    tokens = MarkdownIt().parse(render_summary(outcomes, {"```": "refused"}, Grounds(strays=[text]), TODAY))
    assert [token.type for token in tokens if "PLANTED" in token.content] == ["fence"] * 3


def test_the_summary_of_any_fleet_fits_in_a_comment():
    outcomes = {f"a{number}x": refused(f"Reason {number}. " * 900) for number in range(50)}
    outcomes |= {f"b{number}x": changing("settings", f"set power limit to {number} W") for number in range(2000)}
    summary = render_summary(outcomes, {name: "refused" for name in outcomes if name[0] == "a"}, Grounds(), TODAY)
    assert (len(summary) < 65_536, "Reason 0." in summary, summary.count("The report has") > 2) == (True, True, True)
