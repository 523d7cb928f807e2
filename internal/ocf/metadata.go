package ocf

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Action is an action as meta-data advertises it.
type Action struct {
	Name     string `xml:"name,attr"`
	Timeout  string `xml:"timeout,attr"`
	Interval string `xml:"interval,attr,omitempty"`
	Depth    string `xml:"depth,attr,omitempty"`
	// Role is "Master" or "Slave", the only names that every pcs knows.
	Role string `xml:"role,attr,omitempty"`
}

// MetaData describes an agent.
type MetaData[C any] struct {
	Name, Version    string
	Summary, Details string
	Parameters       []Parameter[C]
	Actions          []Action
}

type xmlText struct {
	Lang string `xml:"lang,attr"`
	Text string `xml:",chardata"`
}

type xmlParameter struct {
	Name    string  `xml:"name,attr"`
	Long    xmlText `xml:"longdesc"`
	Short   xmlText `xml:"shortdesc"`
	Content struct {
		Type    string `xml:"type,attr"`
		Default string `xml:"default,attr,omitempty"`
	} `xml:"content"`
}

// Write writes the meta-data in OCF 1.0, which every Pacemaker and pcs accept.
func (m MetaData[C]) Write(w io.Writer) error {
	document := struct {
		XMLName    xml.Name       `xml:"resource-agent"`
		Name       string         `xml:"name,attr"`
		Version    string         `xml:"version,attr"`
		Standard   string         `xml:"version"`
		Long       xmlText        `xml:"longdesc"`
		Short      xmlText        `xml:"shortdesc"`
		Parameters []xmlParameter `xml:"parameters>parameter"`
		Actions    []Action       `xml:"actions>action"`
	}{
		Name: m.Name, Version: m.Version, Standard: "1.0",
		Long: xmlText{"en", m.Details}, Short: xmlText{"en", m.Summary}, Actions: m.Actions,
	}
	for _, p := range m.Parameters {
		parameter := xmlParameter{Name: p.Name, Long: xmlText{"en", p.Description()}, Short: xmlText{"en", p.Summary}}
		parameter.Content.Type, parameter.Content.Default = p.Type, p.Default
		document.Parameters = append(document.Parameters, parameter)
	}
	text, err := xml.MarshalIndent(document, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "<?xml version=\"1.0\"?>\n<!DOCTYPE resource-agent SYSTEM \"ra-api-1.dtd\">\n%s\n", text)
	}
	return err
}

// Parameter is one row of an agent's table of parameters, from which parsing,
// meta-data and the reference page all follow. C is the agent's configuration.
type Parameter[C any] struct {
	Name string
	// Type is the meta-data type: "string", "integer" or "boolean".
	Type    string
	Default string
	Summary string
	Details string
	// Set stores a value, or says what a valid one looks like.
	Set func(config *C, value string) error
}

// Parse reads every parameter. A bad value leaves its default in place, so the
// configuration serves stop even when the error is not nil.
func Parse[C any](env Env, table []Parameter[C]) (config C, err error) {
	for _, p := range table {
		value := cmp.Or(strings.TrimSpace(env("OCF_RESKEY_"+p.Name)), p.Default)
		if invalid := p.Set(&config, value); invalid != nil {
			err = cmp.Or(err, Errorf(ErrConfigured, "parameter %s=%.50q: %w", p.Name, value, invalid))
			_ = p.Set(&config, p.Default) // every default is valid
		}
	}
	return config, err
}

// ParseBool reads the spellings that Pacemaker and the OCF shell library know.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "yes", "y", "true", "on", "1", "ja":
		return true, nil
	case "no", "n", "false", "off", "0", "nein":
		return false, nil
	}
	return false, errors.New("want yes or no")
}

// Description returns the summary and the details.
func (p Parameter[C]) Description() string { return strings.TrimSpace(p.Summary + ". " + p.Details) }
