"""dcgmi. Its diagnostic tests nothing: it needs the host engine, and the plugins for the driver's CUDA."""

import json
from pathlib import Path

from gpusim.host.guest.system import fail, machine
from gpusim.lifecycle import driver_gpus

PLUGINS = {"3": "/usr/share/nvidia-validation-suite/plugins", "4": "/usr/libexec/datacenter-gpu-manager-4/plugins"}
NO_ENGINE, ERRORS_FOUND = 235, 226


def dcgmi(argv: list[str]) -> int:
    """The package's own version comes first in `argv`."""
    (version, *arguments), state = argv, machine.read()
    if arguments == ["--version"]:
        print(f"\ndcgmi  version: {version}")
        return 0
    if not any(client.name == "nv-hostengine" for client in state.clients):
        print("Error: unable to establish a connection to the specified host: localhost")
        return NO_ENGINE
    count = len(driver_gpus(state))
    if arguments == ["discovery", "-l"]:
        print(f"{count} GPU{'s' * (count != 1)} found.")
        return 0
    if arguments[:2] != ["diag", "-r"] or arguments[3:] != ["-j"]:
        return fail(f"dcgmi {' '.join(arguments)} is not simulated")
    branch, is_fourth = int((state.module or "0").partition(".")[0]), version[0] == "4"
    folder = Path(PLUGINS[version[0]], f"cuda{11 + (branch >= 525) + (branch >= 580)}")
    report: dict[str, object]
    if has_plugins := any(folder.glob("*")):
        results = [
            {"entity_group": "GPU", "entity_group_id": 1, "entity_id": gpu} if is_fourth else {"gpu_id": str(gpu)}
            for gpu in range(count)
        ]
        test = {"name": "software", "results": [{**each, "status": "Pass"} for each in results]}
        report = {"test_categories": [{"category": "Deployment", "tests": [test]}]}
    else:
        report = {"runtime_error": f"Error: Cannot load plugins. Unable to change to the plugin dir '{folder}/'"}
    print(json.dumps({"DCGM Diagnostic" if is_fourth else "DCGM GPU Diagnostic": report}))
    return 0 if has_plugins else ERRORS_FOUND
