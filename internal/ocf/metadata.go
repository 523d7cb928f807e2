package ocf

import (
	"encoding/xml"
	"fmt"
	"io"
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
