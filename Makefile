PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Debian packages that the tests run against.
SYSTEM_PACKAGES := gcc
SYSTEM_PACKAGES += libc6-dev libasound2-dev libportaudio2
SYSTEM_PACKAGES += mosquitto mbpoll
SYSTEM_PACKAGES += chromium
SYSTEM_PACKAGES += openssl systemd
# The tests run two of npm's packages.
NO_NPM := $(if $(shell command -v npm),,yes)
SYSTEM_PACKAGES += $(if $(NO_NPM),npm)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

MARKS := not long

.PHONY: demo test test-long bytecode lint system-packages model papers

demo: $(VENV)/demo.installed
	@$(BIN)/ballpass demo

# The tests start hundreds of processes. Where an image forbids bytecode, each would compile anew.
test benchmark campaign: export PYTHONDONTWRITEBYTECODE :=
# Installing mostly waits for the network, and many tests for a daemon, so jobs outnumber cores.
test:
	@$(MAKE) --jobs --output-sync=line --no-print-directory \
		system-packages $(VENV)/node.installed $(BIN)/promtool lint bytecode
	$(BIN)/pytest -n 5 --dist worksteal -m '$(MARKS)'

test-long:
	@$(MAKE) --no-print-directory test MARKS=long

# Compiles what the tests import once, and not in every worker at the same time. The run itself
# reports any error.
bytecode: $(VENV)/dev.installed
	-$(BIN)/pytest --collect-only >/dev/null

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

model: $(VENV)/train.installed
	$(BIN)/python models/rebuild_shipped.py

# Times every interface beside the peer, for about half an hour. ARGS picks parts.
benchmark: system-packages $(VENV)/dev.installed
	$(BIN)/python benchmarks/speed.py $(ARGS)

.PHONY: arm-test benchmark campaign deploy-test pins schemas

# Up to an hour; SHARE=0.5 halves its week and its count of wear. As root it also mounts small
# file systems of its own. The long parts mostly wait or use one core, so they run side by side.
SHARE ?= 1
LONG_PARTS := interruptions soak wear
campaign: export BALLPASS_CAMPAIGN := full
campaign: export BALLPASS_CAMPAIGN_SHARE := $(SHARE)
campaign: SYSTEM_PACKAGES += iproute2
campaign: system-packages $(VENV)/dev.installed $(VENV)/node.installed $(BIN)/prometheus
	@$(MAKE) --jobs --keep-going --output-sync --no-print-directory \
		$(LONG_PARTS:%=campaign-%) campaign-others

campaign-others:
	$(BIN)/pytest tests/campaign $(LONG_PARTS:%=--ignore tests/campaign/test_%.py)

campaign-%:
	$(BIN)/pytest tests/campaign/test_$*.py

# Runs the installer and the Ansible role in scratch roots. It downloads wheels for minutes.
deploy-test: $(VENV)/dev.installed
	$(BIN)/python -m pip install --quiet ansible-core
	BALLPASS_DEPLOY_TEST=1 $(BIN)/pytest tests/deploy

# Runs the models and the daemon on an emulated 64-bit ARM processor. ARGS picks other tests.
arm-test: SYSTEM_PACKAGES += qemu-user debian-archive-keyring
arm-test: system-packages $(BIN)/python
	PYTHON=$(BIN)/python tests/arm.sh $(ARGS)

pins: $(VENV)/dev.installed
	$(BIN)/python deploy/pin.py

schemas: $(VENV)/dev.installed
	$(BIN)/python -m ballpass.outputs.schemas docs/schemas

$(VENV)/node.installed: Makefile | $(BIN)/python $(if $(NO_NPM),system-packages)
	npm install --silent --no-save --no-audit --no-fund --ignore-scripts --prefix $(VENV) \
		sparkplug-payload@1.0.3 node-opcua-client@2.182.2
	@touch $@

# Unpacked, since installing Debian's package would start a Prometheus server. Debian 13 has a
# package for promtool alone.
$(BIN)/promtool $(BIN)/prometheus: | system-packages $(BIN)/python
	$(SUDO) apt-get update -qq
	mkdir -p $@.unpacked && cd $@.unpacked && \
		{ apt-get download -qq $(@F) 2>/dev/null || apt-get download -qq prometheus; } && \
		dpkg-deb --extract *.deb .
	mv $@.unpacked/usr/bin/$(@F) $@
	rm -r $@.unpacked

# Repeats the papers' protocols, and puts the tables in docs/explanation/papers-results.md.
papers: $(VENV)/train.installed
	$(BIN)/python benchmarks/papers.py --write

system-packages:
	@missing=$$(for package in $(SYSTEM_PACKAGES); do \
		dpkg-query -W -f='$${Status}' $$package 2>/dev/null | grep -q 'ok installed' \
			|| printf '%s ' $$package; done); \
	if [ -n "$$missing" ]; then \
		echo "The tests need these Debian packages; installing them with apt-get: $$missing"; \
		$(SUDO) apt-get update -qq && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive \
			apt-get install -y -qq --no-install-recommends $$missing; \
	fi

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# These are over a hundred packages, which uv installs in a third of pip's time.
$(VENV)/dev.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	@touch $@

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[$*]'
	@touch $@
