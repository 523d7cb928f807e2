VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX ?= /usr/local
OCF_ROOT ?= /usr/lib/ocf

LINTER_VERSION := v2.12.2
LINTER := .tools/$(LINTER_VERSION)/golangci-lint
AGENT := $(DESTDIR)$(OCF_ROOT)/resource.d/ovn/ovndb-servers

.PHONY: build setup test lint fuzz demo install clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/ovndb-ocf ./cmd/ovndb-ocf

setup:
	@scripts/setup

# With OVNDB_TEST_ALL, a test that cannot run fails instead of being left out.
test: setup build
	OVNDB_TEST_ALL=1 go test -race ./cmd/... ./internal/...
	OVNDB_TEST_ALL=1 go test -count=1 -timeout 60m -parallel 3 -v ./test/...

lint: $(LINTER)
	go vet ./...
	$(LINTER) run

$(LINTER):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

fuzz:
	go test -run '^$$' -fuzz FuzzFile -fuzztime 2m ./internal/ovsdb
	go test -run '^$$' -fuzz FuzzRecord -fuzztime 2m ./internal/ovsdb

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
