"""Reports of `dcgmi diag -j`, built to NVIDIA's schemas. No capture of a real one was to be had."""

WARNING = {"warning": "Found 12 faulty memory elements", "error_id": 43, "error_category": 9, "error_severity": 2}


def report(major, **tests):
    """Each test has a status for each GPU."""

    def result(gpu, status):
        entity = {"entity_group": "GPU", "entity_group_id": 1, "entity_id": gpu} if major == 4 else {"gpu_id": str(gpu)}
        return {**entity, "status": status, **({"warnings": [WARNING]} if status in ("Fail", "Warn") else {})}

    def test(name, statuses):
        summary = {"test_summary": {"status": "Fail" if "Fail" in statuses else statuses[0]}} if major == 4 else {}
        return {"name": name, "results": [result(*each) for each in enumerate(statuses)], **summary}

    body = {"test_categories": [{"category": "Hardware", "tests": [test(*each) for each in tests.items()]}]}
    if major == 4:
        return {"DCGM Diagnostic": body, "metadata": {"version": "4.6.0"}}
    about = {"Driver Version Detected": "580.178.04", "GPU Device IDs": ["2330"], "GPU Device Serials": {"0": "1"}}
    return {"DCGM GPU Diagnostic": body, "version": "3.3.9", **about}
