VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX ?= /usr/local
OCF_ROOT ?= /usr/lib/ocf

LINTER_VERSION := v2.12.2
LINTER := .tools/$(LINTER_VERSION)/golangci-lint
AGENT := $(DESTDIR)$(OCF_ROOT)/resource.d/ovn/ovndb-servers

.PHONY: build setup test lint fuzz simulate chaos scale outage demo install clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/ovndb-ocf ./cmd/ovndb-ocf

setup:
	@scripts/setup

# With OVNDB_TEST_ALL, a test that cannot run fails instead of being left out.
test: setup build
	OVNDB_TEST_ALL=1 go test -race ./cmd/... ./internal/...
	go test ./test/sim
	OVNDB_TEST_ALL=1 go test -count=1 -timeout 60m -parallel 4 -v ./test/pcs

lint: $(LINTER)
	go vet -tags campaign ./...
	$(LINTER) run

$(LINTER):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

fuzz:
	go test -run '^$$' -fuzz FuzzFile -fuzztime 2m ./internal/ovsdb
	go test -run '^$$' -fuzz FuzzRecord -fuzztime 2m ./internal/ovsdb

simulate:
	go test ./test/sim -run Promises -v -schedules 100000

SEED ?= 1
FAULTS ?= 100
chaos: setup
	OVNDB_TEST_ALL=1 go test -tags campaign -count=1 -timeout 2h -v ./test/pcs -run Chaos -seed $(SEED) -faults $(FAULTS)

scale: setup
	OVNDB_TEST_ALL=1 go test -tags campaign -count=1 -timeout 1h -v ./test/pcs -run LargeCloud

outage: setup
	OVNDB_TEST_ALL=1 go test -timeout 1h -v ./test/pcs -run '^$$' -bench Outage -benchtime 1x

demo: setup build
	go run ./test/pcs/demo

# Each file arrives by rename, because Pacemaker may run the agent at any moment.
install: build
	install -D -m 755 bin/ovndb-ocf $(DESTDIR)$(PREFIX)/bin/ovndb-ocf
	install -D -m 755 bin/ovndb-ocf $(dir $(AGENT)).ovndb-servers.new
	@if { [ -L $(AGENT) ] || grep -qsI '^#!' $(AGENT); } && [ ! -e $(dir $(AGENT)).ovndb-servers.orig ]; then \
		cp -Pv $(AGENT) $(dir $(AGENT)).ovndb-servers.orig; fi
	mv -f $(dir $(AGENT)).ovndb-servers.new $(AGENT)

clean:
	rm -rf bin .tools
