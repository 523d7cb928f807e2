VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX ?= /usr/local
OCF_ROOT ?= /usr/lib/ocf
ARCHS ?= amd64 arm64
TOOLS ?= .tools

LINTER_VERSION := v2.12.2
LINTER := $(TOOLS)/$(LINTER_VERSION)/golangci-lint
NFPM_VERSION := v2.48.0
NFPM := $(TOOLS)/$(NFPM_VERSION)/nfpm
S3_SERVER_VERSION := v1.8.0
S3_SERVER := $(TOOLS)/$(S3_SERVER_VERSION)/versitygw

.PHONY: build setup tools test quick long mutants lint fuzz simulate chaos updates versions switchovers scale cloud units backups bench outage demo dist docs install clean

build:
	scripts/build $(VERSION) bin/ovndb-ocf
	scripts/build $(VERSION) bin/ovndb-ocf-remote

setup:
	@scripts/setup
	@$(MAKE) -s $(S3_SERVER)

# The scenarios that "make long" runs, because "make test" has no time for them.
LONG := TestAdoptionSurvives|UnderDockerLoseNothing|TestModeRaftInABundle|TestRestoreInAStoppedBundle|TestSwappingTheAgent|TestMixedCluster
LONG := $(LONG)|TestWhatOperatorsAndClientsDo|TestRollingReboot|TestCommandsWorkOnAnyHostOfABundle|TestEveryControllerIsGone/a_directory
LONG := $(LONG)|TestEachWayToReachTheMaster|TestHoldOutlastsEveryRestart|TestAdviceForEachRefusal|TestBlankNodesFormExactlyOne
LONG := $(LONG)|TestStatusLeadsWaitingMembers|TestBackupHasEachPastMoment|TestDailyOperations
LONG := $(LONG)|TestOneMomentIsRestored/a_bundle

# With OVNDB_TEST_ALL, a test that cannot run fails instead of being left out.
test: setup build $(NFPM)
	OVNDB_TEST_ALL=1 go test -count=1 -timeout 30m -race ./cmd/... ./internal/...
	OVNDB_TEST_ALL=1 go test -count=1 ./test/compat ./test/cli ./test/transcript ./test/mutants
	go test -count=1 ./test/sim/...
	OVNDB_TEST_ALL=1 go test -count=1 -timeout 60m -parallel 4 -v ./test/pcs -skip '$(LONG)'

# It needs OVN's programs, and no root and no cluster.
quick:
	go test ./internal/guard/... ./internal/raft/... ./internal/repair/brake ./internal/repair/merge \
		./internal/repair/restore ./internal/repair/undo ./internal/watch ./internal/ovn/dbfile ./internal/ovsdb \
		./internal/past/backup ./internal/past/history ./internal/past/journal ./internal/past/lost ./internal/health/... \
		./internal/node ./internal/parameters ./internal/sys/... ./test/transcript ./test/mutants

long: setup
	OVNDB_TEST_ALL=1 go test -count=1 -timeout 60m -parallel 4 -v ./test/pcs -run '$(LONG)'

# The linter's cache holds paths, so findings cached for another checkout would escape their exclusions here.
lint: $(LINTER)
	go vet -tags campaign,remote ./...
	GOLANGCI_LINT_CACHE=$(abspath $(TOOLS))/lint-cache $(LINTER) run

tools: $(LINTER) $(NFPM)

$(LINTER):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

$(NFPM):
	GOBIN=$(abspath $(@D)) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

# Only tests run it, and it compiles much faster without optimisation.
$(S3_SERVER):
	@echo "setup: building an S3 server for the tests"
	CGO_ENABLED=0 GOBIN=$(abspath $(@D)) go install -trimpath -gcflags='github.com/...=-N -l -dwarf=false' -ldflags='-s -w' github.com/versity/versitygw/cmd/versitygw@$(S3_SERVER_VERSION)

mutants:
	go test -count=1 -timeout 1h -v ./test/mutants -mutate

FUZZTIME ?= 1m
fuzz:
	for target in File Record Clustered Scanner; do go test -run '^$$' -fuzz Fuzz$$target -fuzztime $(FUZZTIME) -fuzzminimizetime 10x ./internal/ovsdb || exit; done

SCHEDULES ?= 100000
simulate:
	GOGC=400 go test ./test/sim -run Promises -v -timeout 3h -schedules $(SCHEDULES)

SEED ?= 1
FAULTS ?= 100
# MODE=UnderRaft or MODE=UnderPacemaker runs one of the two.
chaos: setup
	OVNDB_TEST_ALL=1 go test -tags campaign -count=1 -timeout 2h -v ./test/pcs -run 'Chaos$(MODE)' -seed $(SEED) -faults $(FAULTS)

updates: setup
	OVNDB_TEST_ALL=1 go test -tags campaign -count=1 -timeout 1h -parallel 4 -v ./test/pcs -run 'UpdateImageCarries|OnTheHost|SchemaTheDataViolates|NodeByNode|TestTripleO'

# A plain clone, the drop-in, a bundle and Raft, on Debian 13.
ON_DEBIAN_13 := BadLastMaster|PowerCutWithTheMastersDisk|KilledOrFrozen|DailyOperations|SnapshotsBring|RunbookUndoes|AdviceForEachCode
ON_DEBIAN_13 := $(ON_DEBIAN_13)|SwappingTheAgent|OCFTester|OnTheContainersLayerLoses|ImageFromDebian12To13
ON_DEBIAN_13 := $(ON_DEBIAN_13)|ReplacedControllerRejoins|SplitOfStock|NewerSchemaOnFollowers|ModeRaft
versions: setup
	OVNDB_TEST_ALL=1 scripts/on-debian-13 go test -tags campaign -count=1 -timeout 1h -parallel 3 -v ./test/pcs -run '$(ON_DEBIAN_13)'

switchovers: setup
	OVNDB_TEST_ALL=1 go test -count=1 -timeout 1h -parallel 3 -v ./test/pcs -run PlannedSwitchovers -switchovers 7

# One large cloud at a time: building another beside it would be in the times that these tests take.
scale: setup
	OVNDB_TEST_ALL=1 go test -tags campaign -count=1 -timeout 1h -parallel 1 -v ./test/pcs -run LargeCloud

ROWS ?=
NEUTRON ?= bookworm
cloud: setup
	OVNDB_TEST_ALL=1 go test -tags campaign -count=1 -timeout 3h -parallel 2 -v ./test/pcs -run '^TestNeutron.*$(ROWS)' -neutron $(NEUTRON)

units: setup $(NFPM)
	OVNDB_TEST_ALL=1 go test -tags campaign -count=1 -timeout 1h -parallel 2 -v ./test/pcs -run 'Systemd|PrometheusSees'

backups: setup
	OVNDB_TEST_ALL=1 go test -tags campaign -count=1 -timeout 1h -v ./test/pcs -run BackupOutlasts

bench: setup
	OVNDB_TEST_ALL=1 go test -tags campaign -timeout 2h -v ./test/pcs -run '^$$' -bench 'Cost.*$(ROWS)' -benchtime 1x

outage: setup
	OVNDB_TEST_ALL=1 go test -timeout 2h -v ./test/pcs -run '^$$' -bench 'Outage.*$(ROWS)' -benchtime 1x

demo: setup build
	go run ./test/pcs/demo

dist: $(NFPM)
	NFPM=$(NFPM) scripts/dist $(VERSION) $(ARCHS)

docs:
	go run ./cmd/ovndb-ocf reference markdown >docs/commands.md
	go test ./internal/parameters -run Reference -update

install: build
	scripts/stage bin/ovndb-ocf bin/ovndb-ocf $(DESTDIR)$(PREFIX) $(PREFIX)
	bin/ovndb-ocf install --ocf-root $(DESTDIR)$(OCF_ROOT)

clean:
	rm -rf bin dist .tools
