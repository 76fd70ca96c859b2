PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Debian packages that the tests run against.
SYSTEM_PACKAGES := gcc
SYSTEM_PACKAGES += libc6-dev libasound2-dev libportaudio2
SYSTEM_PACKAGES += mosquitto
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint system-packages model

demo: $(VENV)/demo.installed
	@$(BIN)/ballpass demo

test: system-packages lint
	$(BIN)/pytest -n 4 --dist worksteal

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

model: $(VENV)/train.installed
	$(BIN)/python -m ballpass_models.training.shipped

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

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[$*]'
	@touch $@
