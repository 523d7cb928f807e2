package ocf

import (
	"cmp"
	"errors"
	"strings"
)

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
