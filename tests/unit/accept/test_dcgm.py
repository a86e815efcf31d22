import json

import jsonschema
import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._accept.rules.dcgm import judge_dcgm
from support.data import data_path
from support.dcgm import WARNING, report


@pytest.mark.parametrize(("major", "schema"), [(3, "3.3.9"), (4, "4.6.0")])
@pytest.mark.parametrize(
    ("tests", "exit_status", "status", "words"),
    [
        ({"memory": ["Pass", "Pass"]}, 0, "pass", "passed memory."),
        ({"memory": ["Pass", "Fail"]}, 205, "failure", "memory failed on GPU 1. Found 12 faulty memory elements"),
        ({"memory": ["Pass", "Pass"], "pcie": ["Pass", "Skip"]}, 0, "partial", "passed memory. It skipped pcie."),
        ({"memory": ["Skip", "Not Run"]}, 0, "not_run", "It skipped memory."),
        ({"memory": ["Pass", "Warn"]}, 226, "partial", "gave warnings in memory"),
        ({"memory": ["Pass", "Pass"]}, 226, "failure", "exited with 226"),
    ],
)
def test_reports_that_fit_nvidias_schemas(major, schema, tests, exit_status, status, words):
    document = report(major, **tests)
    jsonschema.Draft4Validator(
        json.loads(data_path("cluster", f"dcgm/diag-schema-{schema}.json").read_text())
    ).validate(document)
    judged = judge_dcgm(f"Successfully ran diagnostic for group.\n{json.dumps(document, indent=2)}\n", exit_status, 2)
    assert judged["status"] == status
    assert words in judged["message"]


def test_the_form_of_3_1():
    results = [{"gpu_ids": "0,1", "status": "Fail", "warnings": "Persistence mode is off."}]
    document = {"DCGM GPU Diagnostic": {"test_categories": [{"tests": [{"name": "Software", "results": results}]}]}}
    judged = judge_dcgm(json.dumps(document), 226, 1)
    assert (judged["status"], "on GPU 0,1. Persistence mode is off." in judged["message"]) == ("partial", True)


def test_a_failure_of_no_single_gpu_counts():
    document = report(4, software=["Pass"])
    document["DCGM Diagnostic"]["test_categories"][0]["tests"][0]["test_summary"]["status"] = "Fail"
    assert "software failed on the host" in judge_dcgm(json.dumps(document), 0, 1)["message"]


@pytest.mark.parametrize(
    ("output", "exit_status", "status"),
    [
        ("Error: unable to establish a connection to the specified host: localhost", 235, "not_run"),
        ('{"DCGM Diagnostic": {"runtime_error": "GPU 0 is not supported"}}', 254, "not_run"),
        ("", 235, "not_run"),
        ("Error: Unable to complete diagnostic. Host engine connection invalid/disconnected.", 235, "failure"),
        ('{"DCGM Diagnostic": {"test_categories": [{"category": "Hardware", "tes', 235, "failure"),
        ('{"DCGM Diagnostic": {}}', 0, "failure"),
        ('{"DCGM Diagnostic": {"test_cat', 0, "failure"),
        ("", 0, "failure"),
        ("{}", 0, "failure"),
    ],
)
def test_no_results_are_never_a_pass(output, exit_status, status):
    assert judge_dcgm(output, exit_status, 1)["status"] == status


def with_error(major, status, words, number, severity, category):
    document = report(major, software=["Pass", status], memory=["Pass", "Pass"])
    error = {"warning": words, "error_id": number, "error_severity": severity, "error_category": category}
    next(iter(document.values()))["test_categories"][0]["tests"][0]["results"][1]["warnings"] = [error]
    return document


@pytest.mark.parametrize("major", [3, 4])
@pytest.mark.parametrize(
    ("error", "status", "remedy", "is_the_vendors"),
    [
        (("Fail", "Persistence mode for GPU 1 is disabled.", 29, 5, 8), "partial", "configure", False),
        (("Fail", "Found CUDA performance-limiting environment variable", 28, 5, 6), "partial", "configure", False),
        (("Skip", "ECC is not enabled on GPU 1", 55, 5, 10), "partial", "configure", False),
        (("Fail", "GPU 1 is running at PCI link width 4X", 46, 5, 13), "failure", "none", False),
        (("Fail", "Temperature 97 of GPU 1 exceeded", 42, 1, 9), "failure", "none", False),
        (("Fail", "Pending row remapping", 85, 6, 10), "failure", "reset", False),
        (("Skip", "Test was aborted early due to user signal", 47, 5, 8), "failure", "configure", False),
        (("Pass", "Couldn't allocate at least 75% of GPU memory on GPU 1", 56, 4, 8), "failure", "configure", False),
        (("Fail", "Detected 1 XID error", 101, 4, 5), "failure", "none", True),
        (("Fail", "Found 12 faulty memory elements", 52, 2, 10), "failure", "none", True),
    ],
)
def test_an_error_is_judged_by_what_it_is_and_keeps_dcgms_words(major, error, status, remedy, is_the_vendors):
    judged = judge_dcgm(json.dumps(with_error(major, *error)), 226, 2)
    (finding,) = judged["findings"]
    assert (judged["status"], finding["remedy"], "vendor" in finding["advice"]) == (status, remedy, is_the_vendors)
    assert (finding["target"], error[1] in finding["message"]) == ("GPU 1", True)


def test_a_warning_hides_neither_a_fault_beside_it_nor_a_crash_after_it():
    document = with_error(4, "Fail", "Persistence mode for GPU 1 is disabled.", 29, 5, 8)
    assert [judge_dcgm(json.dumps(document), each, 1)["status"] for each in (203, 205, -11)] == ["failure"] * 3
    document["DCGM Diagnostic"]["test_categories"][0]["tests"][0]["results"][1]["warnings"].append(WARNING)
    assert "faulty memory" in judge_dcgm(json.dumps(document), 226, 1)["message"]


@pytest.mark.parametrize("top", ["DCGM Diagnostic", "DCGM GPU Diagnostic"])
@pytest.mark.parametrize(
    ("exit_status", "words", "status"),
    [
        (226, "Unable to complete diagnostic for group 2147483647. Return: (-30) error", "failure"),
        (203, "The diagnostic was killed", "failure"),
        (245, "Timeout", "failure"),
        (235, "Return: (-21) Host engine connection invalid/disconnected.", "failure"),
        (254, "An exception", "failure"),
        (0, "Something new", "failure"),
        (235, "Unable to connect to host engine.", "not_run"),
        (217, "A diag instance is already running", "not_run"),
        (202, "DCGM is paused", "not_run"),
        (226, "Cannot load plugins. Unable to change to the plugin dir", "not_run"),
    ],
)
def test_only_a_diagnostic_that_never_began_is_not_run(top, exit_status, words, status):
    judged = judge_dcgm(json.dumps({top: {"version": "4.6.0", "runtime_error": words}}), exit_status, 3)
    assert (judged["status"], words in judged["message"]) == (status, True)
