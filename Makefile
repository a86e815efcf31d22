# docs/contributing/testing.md describes these targets.
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.cache/tools/bin
# Many CI images set this, and the tests start Python thousands of times.
unexport PYTHONDONTWRITEBYTECODE

COMPILE := .venv/bin/uv pip compile --quiet --no-header --no-annotate

.PHONY: help setup setup-tests lock check test test-all test-exhaustive test-dkms hardware-kit demo bench

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 17

setup: ## Install the simulator, Ansible and the development tools
	@scripts/setup.sh

setup-tests: ## Also install the programs that only some tests need
	@scripts/setup.sh --all

lock: setup ## Pin requirements/*.in; UPGRADE=--upgrade moves the pins
	$(COMPILE) $(UPGRADE) --python-version 3.11 requirements/*.in -o requirements/dev.txt
	$(COMPILE) $(UPGRADE) --python-version 3.9 requirements/cores/oldest.in -o requirements/cores/oldest.txt
	$(COMPILE) $(UPGRADE) --python-version 3.13 requirements/cores/newest.in -o requirements/cores/newest.txt
	$(COMPILE) $(UPGRADE) --python-version 3.13 requirements/aws/inventory.in -o requirements/aws/inventory.txt
	$(COMPILE) $(UPGRADE) --python-version 3.13 requirements/galaxy/importer.in -o requirements/galaxy/importer.txt
	$(COMPILE) $(UPGRADE) --python-version 3.9 requirements/kit/kit.in -o requirements/kit/kit.txt

check: setup ## Run ruff, mypy and the quick tests
	@.venv/bin/python scripts/suite.py --quick

test: setup-tests ## Run every check, and test every feature; ONLY="sanity xe9680" picks stages
	@.venv/bin/python scripts/suite.py $(ONLY)

test-all: setup-tests ## Add the further distributions, old cores, full sweeps and rarer cases
	@.venv/bin/python scripts/suite.py --scope=all $(ONLY)

test-exhaustive: setup-tests ## Run only what test-all adds to test
	@.venv/bin/python scripts/suite.py --scope=exhaustive $(ONLY)

test-dkms: setup ## Build NVIDIA's real module with the real DKMS, on a simulated host
	@.venv/bin/pytest -s tests/dkms

hardware-kit: setup ## Pack tests/hardware for a GPU host that has only Python 3
	@.venv/bin/python scripts/hardware_kit/build.py

demo: setup ## Set up three simulated hosts with gpu_setup.yml
	@.venv/bin/python scripts/demo.py

bench: export PYTHONPATH := $(CURDIR)/collections
bench: setup ## Run each script in tests/benchmarks
	@set -e; for script in $(wildcard tests/benchmarks/*.py); do echo "== $$script"; .venv/bin/python $$script; done
