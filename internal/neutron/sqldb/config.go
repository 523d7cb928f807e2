package sqldb

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/ini.v1"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// maxFile is far above any configuration or bundle of certificates.
const maxFile = 4 << 20

func readFile(path string) ([]byte, error) {
	// A pipe would be empty at the next reading, or never end.
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err == nil && (len(text) > maxFile || bytes.IndexByte(text, 0) >= 0) {
		err = fmt.Errorf("%s is not UTF-8 text of at most %d MiB", path, maxFile>>20)
	}
	return text, err
}

// sections has the values of an INI file, by the section's name in lower case.
type sections map[string]map[string]string

// readINI reads as oslo.config and PyMySQL do: a comment has a line to itself, and a value may stand in quotes.
func readINI(path string) (sections, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	file, err := ini.LoadSources(ini.LoadOptions{
		IgnoreInlineComment: true, IgnoreContinuation: true, PreserveSurroundedQuote: true,
		SkipUnrecognizableLines: true,
	}, text)
	if err != nil {
		// The library's error quotes the line, which may have a password.
		return nil, fmt.Errorf("%s is not an INI file: a section's bracket or a quote is not closed", path)
	}
	all := sections{}
	for _, section := range file.Sections() {
		name := strings.ToLower(section.Name())
		if all[name] == nil {
			all[name] = map[string]string{}
		}
		for key, value := range section.KeysHash() {
			all[name][key] = unquoted(value)
		}
	}
	return all, nil
}

func unquoted(value string) string {
	if len(value) >= 2 && value[0] == value[len(value)-1] && strings.ContainsAny(value[:1], `"'`) {
		return value[1 : len(value)-1]
	}
	return value
}

// config is what Neutron's files say of its database.
type config struct {
	url, parameters string
	// file is the one that has the URL.
	file string
}

func readConfig(paths []string) (c config, err error) {
	all := sections{}
	for _, path := range paths {
		own, err := readINI(path)
		if err != nil {
			return c, err
		}
		for name, values := range own {
			if all[name] == nil {
				all[name] = map[string]string{}
			}
			maps.Copy(all[name], values)
		}
		// oslo.db still takes the option's older names.
		url := cmp.Or(own["database"]["connection"], own["default"]["sql_connection"], own["database"]["sql_connection"])
		if url != "" {
			c.url, c.file = url, path
		}
	}
	if c.url == "" {
		return c, fmt.Errorf("no connection is set in the section [database] of %s; name the file that has it with --config-file",
			strings.Join(paths, " or "))
	}
	c.url, err = all.substitute(c.url, 0)
	if err == nil {
		c.parameters, err = all.substitute(all["database"]["connection_parameters"], 0)
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w", c.file, err)
	}
	return c, nil
}

var reference = pattern.Lazy(`(?i)[\\$]\$|\$[_a-z][._a-z0-9]*|\$\{[_a-z][._a-z0-9]*\}`)

// errReference does not name the option, which may be the rest of a password.
var errReference = errors.New("a $ in the connection refers to an option that the files do not set; write $$ for a dollar sign")

// substitute replaces $name and ${section.name}, as oslo.config does.
func (s sections) substitute(value string, depth int) (result string, err error) {
	const deepest = 4
	result = reference().ReplaceAllStringFunc(value, func(match string) string {
		if match[1] == '$' {
			return "$"
		}
		text, found := s.lookUp(strings.Trim(match, "${}"))
		if !found || depth == deepest {
			err = errReference
		}
		if err == nil {
			text, err = s.substitute(text, depth+1)
		}
		return text
	})
	return result, err
}

func (s sections) lookUp(name string) (value string, found bool) {
	if section, option, isQualified := strings.Cut(name, "."); isQualified {
		value, found = s[strings.ToLower(section)][option]
		return value, found
	}
	value, found = s["database"][name]
	if !found {
		value, found = s["default"][name]
	}
	return value, found
}

// onHost finds a file that Neutron names as its container sees it. TripleO keeps the container's /etc in a directory of the host.
func (c config) onHost(path string) string {
	root, _, found := strings.Cut(c.file, "/etc/neutron/")
	if copied := filepath.Join(root, path); found && filepath.IsAbs(path) && statefile.Exists(copied) {
		return copied
	}
	return path
}
