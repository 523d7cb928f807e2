package place

import (
	"context"
	"fmt"
	"iter"
	"strings"
)

// Checked adds the rules that all kinds share. The inner place gets only valid
// names, and lists whatever it finds. An error names the step and the place.
func Checked(inner Place) Place { return checked{inner} }

type checked struct{ Place }

func (c checked) Put(ctx context.Context, name string, data []byte) error {
	return c.write(ctx, name, data, c.Place.Put)
}

func (c checked) Add(ctx context.Context, name string, data []byte) error {
	return c.write(ctx, name, data, c.Place.Add)
}

func (c checked) write(ctx context.Context, name string, data []byte, store func(context.Context, string, []byte) error) error {
	return c.call(ctx, "write", name, func() error {
		if len(data) > MaxSize {
			return ErrTooLarge
		}
		return store(ctx, name, data)
	})
}

func (c checked) Get(ctx context.Context, name string, limit int64) (data []byte, err error) {
	err = c.call(ctx, "read", name, func() error {
		data, err = c.Place.Get(ctx, name, limit)
		return err
	})
	return data, err
}

func (c checked) Delete(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		if err := CheckName(name); err != nil {
			return err
		}
	}
	return c.call(ctx, "delete", names[0], func() error { return c.Place.Delete(ctx, names...) })
}

func (c checked) call(ctx context.Context, verb, name string, step func() error) error {
	if err := CheckName(name); err != nil {
		return err
	}
	err := ctx.Err()
	if err == nil {
		err = step()
	}
	if err != nil {
		return fmt.Errorf("%s %s in %s: %w", verb, name, c, cause(ctx, err))
	}
	return nil
}

func (c checked) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if err := c.list(ctx, prefix, yield); err != nil {
			yield(Object{}, fmt.Errorf("list %s: %w", c, cause(ctx, err)))
		}
	}
}

func (c checked) list(ctx context.Context, prefix string, yield func(Object, error) bool) error {
	if err := checkPrefix(prefix); err != nil {
		return err
	}
	entries := 0
	for object, err := range c.Place.List(ctx, prefix) {
		if err != nil {
			return err
		}
		entries++
		if entries > MaxListed {
			return ErrTooMany
		}
		if ctx.Err() != nil {
			break
		}
		if object.Size >= 0 && strings.HasPrefix(object.Name, prefix) && CheckName(object.Name) == nil && !yield(object, nil) {
			return nil
		}
	}
	// minio-go ends a cancelled listing as if it were complete.
	return ctx.Err()
}

// cause prefers the end of the context to the broken connection that follows from it.
func cause(ctx context.Context, err error) error {
	switch ctx.Err() {
	case nil:
		return err
	case context.DeadlineExceeded:
		return fmt.Errorf("no answer in time: %w", ctx.Err())
	default:
		return ctx.Err()
	}
}
