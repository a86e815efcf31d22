import json

import jsonschema
import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._accept.rules.dcgm import judge_dcgm
from support.data import data_path
from support.dcgm import report


@pytest.mark.parametrize(("major", "schema"), [(3, "3.3.9"), (4, "4.6.0")])
@pytest.mark.parametrize(
    ("tests", "exit_status", "status", "words"),
    [
        ({"memory": ["Pass", "Pass"]}, 0, "pass", "passed memory."),
        ({"memory": ["Pass", "Fail"]}, 205, "failure", "memory failed on GPU 1. Found 12 faulty memory elements"),
        ({"memory": ["Pass", "Pass"], "pcie": ["Pass", "Skip"]}, 0, "partial", "passed memory. It skipped pcie."),
        ({"memory": ["Skip", "Not Run"]}, 0, "not_run", "It skipped memory."),
        ({"memory": ["Pass", "Warn"]}, 226, "partial", ""),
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
    assert "on GPU 0,1. Persistence mode is off." in judge_dcgm(json.dumps(document), 226, 1)["message"]


def test_a_failure_of_no_single_gpu_counts():
    document = report(4, software=["Pass"])
    document["DCGM Diagnostic"]["test_categories"][0]["tests"][0]["test_summary"]["status"] = "Fail"
    assert "software failed on the host" in judge_dcgm(json.dumps(document), 0, 1)["message"]


@pytest.mark.parametrize(
    ("output", "exit_status", "status"),
    [
        ("Error: unable to establish a connection to the specified host: localhost", 235, "not_run"),
        ('{"DCGM Diagnostic": {"runtime_error": "GPU 0 is not supported"}}', 254, "not_run"),
        ('{"DCGM Diagnostic": {}}', 0, "failure"),
        ('{"DCGM Diagnostic": {"test_cat', 0, "failure"),
        ("", 0, "failure"),
        ("{}", 0, "failure"),
    ],
)
def test_no_results_are_never_a_pass(output, exit_status, status):
    assert judge_dcgm(output, exit_status, 1)["status"] == status
