import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.outcomes import outcome_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.terminal import render_details, render_table
from support.sample_results import finding, result, step


def printed(given):
    outcomes = {"a": outcome_of(given)}
    return [*render_details(outcomes, with_differences=False), *(line for _status, line in render_table(outcomes))]


def test_findings_come_failures_first_with_shared_advice_once():
    findings = [finding("warning", "pcie", f"GPU {index} is narrow.", "Reseat it.") for index in (0, 1)]
    findings += [finding("pass", "cuda", "CUDA starts."), finding("failure", "xid", "Xid 79.", "Reboot.")]
    assert printed(result("failed", "It is sick.", [step(summary="upgrade")], findings=findings, rolled_back=True)) == [
        "a: steps taken",
        "  driver       host: upgrade  [interrupts the host]",
        "",
        "a: findings",
        "  failure      xid: Xid 79.",
        "               Reboot.",
        "  warning      pcie: Each of GPUs 0-1 is narrow.",
        "               Reseat it.",
        "",
        "HOST  STATUS  DETAIL",
        "a     failed  driver. It is sick. Xid 79. Each of GPUs 0-1 is narrow. [rolled back] [may still take jobs]",
    ]


def test_text_from_a_host_neither_starts_a_line_nor_moves_the_cursor():
    said = "one\ntwo\r\x1b[2J"
    lines = printed(result("failed", said, [step(summary=said)], findings=[finding("failure", said, said, said)]))
    assert "".join(lines).isprintable()
    assert "".join(lines).count("one two  [2J") == 5


@pytest.mark.parametrize("given", [None, "", "text", [], {}])
def test_a_host_without_a_result_is_unknown(given):
    assert printed(given)[1:] == ["a     unknown  The run left no result for this host."]


def test_a_long_name_stays_whole(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    name = "gpu-node-0017.rack12.hall-b.compute.internal.example.org"
    table = render_table({name: outcome_of(result("failed", "Why.")), "b": outcome_of(result())})
    assert [line for _status, line in table] == ["HOST  STATUS  DETAIL", name, "      failed  Why.", "b     ok"]


def test_a_row_that_quotes_one_failure_does_not_hide_the_others():
    said = ["GPU 3 needs a reset.", "GPU 0 could not remap a row."]
    findings = [finding("failure", "ecc", text, target=text[:5]) for text in said]
    assert (
        f"Not accepted. {' '.join(said)} ["
        in printed(result("failed", f"Not accepted. {said[0]}", findings=findings))[-1]
    )
