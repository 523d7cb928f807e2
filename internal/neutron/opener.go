package neutron

import "context"

// Opener returns a Reader of the database that a setting leads to.
type Opener func(Setting) (Reader, error)

// AsSetIn returns a Reader that opens the database anew for each reading, so that any fault is that reading's.
func AsSetIn(open Opener, setting func() Setting) Reader { return reopener{open, setting} }

type reopener struct {
	open    Opener
	setting func() Setting
}

func (r reopener) Read(ctx context.Context) (*Inventory, error) {
	reader, err := r.open(r.setting())
	if err != nil {
		return nil, err
	}
	return reader.Read(ctx)
}

func (r reopener) ReadSome(ctx context.Context, ids []ID) (*Inventory, error) {
	reader, err := r.open(r.setting())
	if err != nil {
		return nil, err
	}
	return reader.ReadSome(ctx, ids)
}
