// Package support writes one archive for a bug report, without secrets.
package support

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

// maxLog is how much of a log's end is taken.
const maxLog = 4 << 20

// Write gathers what it can. What it cannot is listed in the archive, and returned.
func Write(ctx context.Context, to io.Writer, h node.Host, system node.System, withDatabases bool) (missing []string, err error) {
	packed := gzip.NewWriter(to)
	a := &archive{tar: tar.NewWriter(packed), dir: fmt.Sprintf("ovndb-support-%s/", url.PathEscape(string(h.Name)))}
	run := func(program string, args ...string) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, node.ClusterTimeout)
		defer cancel()
		return system.Run(ctx, program, args...)
	}
	// The CIB comes first, since it tells which words to take out of the rest.
	cib, err := run("cibadmin", "--query")
	if err == nil {
		cib, a.secrets, err = scrubCIB(cib, h.Resource.ID)
	}
	a.add("cib.xml", cib, err)
	status, err := h.Observer().Status(ctx, node.IfSmall)
	addJSON(a, "status.json", status, err)
	events, err := h.Events().Read()
	addJSON(a, "events.json", events, err)
	// The setting only names Neutron's files. Those have passwords, and stay out.
	setting, err := neutron.LoadSetting(neutron.SettingPath(system.Env))
	if !errors.Is(err, neutron.ErrNotConnected) {
		addJSON(a, "neutron.json", setting, err)
	}
	versions := fmt.Appendf(nil, "ovndb-ocf %s\n", system.Version)
	for _, command := range [][]string{
		{"uname", "-srm"}, {"ovsdb-server", "--version"}, {"ovn-northd", "--version"},
		{"pacemakerd", "--version"}, {"corosync", "-v"}, {"podman", "--version"},
	} {
		if out, err := run(command[0], command[1:]...); err == nil {
			versions = append(versions, out...)
		}
	}
	a.add("versions.txt", versions, nil)
	a.addLogs(h)
	a.addDatabases(ctx, h.Copy(), withDatabases)
	if len(a.missing) > 0 {
		a.add("missing.txt", []byte(strings.Join(a.missing, "\n")+"\n"), nil)
	}
	return a.missing, errors.Join(a.err, a.tar.Close(), packed.Close(), ctx.Err())
}

type archive struct {
	tar              *tar.Writer
	dir              string
	secrets, missing []string
	err              error
}

func (a *archive) add(name string, text []byte, fault error) {
	if fault != nil {
		a.missing = append(a.missing, fmt.Sprintf("%s: %v", name, fault))
		return
	}
	text = scrubText(text, a.secrets)
	a.copy(name, bytes.NewReader(text), int64(len(text)))
}

func addJSON[T any](a *archive, name string, value T, fault error) {
	text, err := json.Marshal(value, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	a.add(name, text, cmp.Or(fault, err))
}

func (a *archive) copy(name string, from io.ReaderAt, size int64) {
	if a.err == nil {
		a.err = a.tar.WriteHeader(&tar.Header{Name: a.dir + name, Size: size, Mode: 0o600, ModTime: time.Now()})
	}
	if a.err == nil {
		_, a.err = io.Copy(a.tar, io.NewSectionReader(from, 0, size))
	}
}

// addLogs takes of Pacemaker's logs only the lines about the resource, since others show each change of the CIB.
func (a *archive) addLogs(h node.Host) {
	var paths []string
	for _, pattern := range h.LogPatterns() {
		found, _ := filepath.Glob(pattern) // a bad pattern finds nothing
		paths = append(paths, found...)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		text, err := tail(path)
		if !strings.HasPrefix(filepath.Base(path), "ov") {
			text = bytes.Join(slices.DeleteFunc(slices.Collect(bytes.Lines(text)), func(line []byte) bool {
				return !bytes.Contains(line, []byte("ovn")) && !bytes.Contains(line, []byte(cmp.Or(h.Resource.ID, "ovn")))
			}), nil)
			text = anyValue().ReplaceAll(text, []byte("$1="+removed))
		}
		a.add(filepath.Join("logs", path), text, err)
	}
}

func tail(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, errors.New("it is no plain file"))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.NewSectionReader(file, max(info.Size()-maxLog, 0), maxLog))
	if info.Size() > maxLog {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return text, err
}

func (a *archive) addDatabases(ctx context.Context, own node.Copy, withRows bool) {
	pair, survey, err := own.Open(ctx)
	addJSON(a, "files.json", survey, err)
	if err != nil {
		return
	}
	defer pair.Close()
	for _, side := range ovn.Both {
		name := side.In(pair.Interconnect).FileName()
		if withRows && pair.Files[side] == nil {
			a.add(name, nil, cmp.Or(pair.Err(side), fs.ErrNotExist))
		} else if withRows {
			a.copy(name, pair.Files[side], pair.Sizes[side])
		}
	}
}
