package pacemaker

import "context"

// requestProperty lasts only while an operator's command waits for the master's node.
var requestProperty = property{"ovndb_ocf", "ovndb-request"}

// Request returns what a command has asked of the master's node, or "".
func (c Client) Request(ctx context.Context) (string, error) {
	cib, err := c.CIB(ctx)
	if err != nil {
		return "", err
	}
	return cib.properties()[requestProperty.name], nil
}

// SetRequest replaces the request, or removes it if text is empty.
func (c Client) SetRequest(ctx context.Context, text string) error {
	if text == "" {
		return c.setProperty(ctx, requestProperty, "-D")
	}
	return c.setProperty(ctx, requestProperty, "-v", text)
}
